#include "worker/gitea/log.h"

#include <string.h>

#include "worker/gitea/objects.h"
#include "worker/github/log.h"
#include "worker/task/logs.h"

static char *
job_of(struct assignment *assignment)
{
	const char *attempt = assignment->task->job_id;

	return arena_strndup(&assignment->arena, attempt, strcspn(attempt, "-"));
}

static void
on_job(struct assignment *assignment, const cJSON *job)
{
	const Attempt *latest = gitea_job(&assignment->arena, job, SOURCE__API);

	if (latest != NULL && model_same(latest->id, assignment->task->job_id))
		logs_hand_in(assignment, assignment->own);
	else
		assignment_end(assignment, DONE__CODE__FINISHED, "");
}

/*
 * This is asked after the log is read, so that a re-run cannot begin between the check and the
 * read.
 */
static void
ask_whose_it_was(struct assignment *assignment)
{
	assignment->own = assignment->log;
	assignment->log = NULL;
	assignment_query(assignment, QUERY__KIND__JOBS, 0, on_job)->number = job_of(assignment);
	assignment_send(assignment);
}

static void
on_log(struct assignment *assignment, const cJSON *unused)
{
	ask_whose_it_was(assignment);
}

void
gitea_read_log(struct assignment *assignment)
{
	if (assignment->task->attempt == NULL) {
		assignment_end(assignment, DONE__CODE__FINISHED, "");
		return;
	}
	assignment->log = github_log_new_unmarked(&assignment->arena, assignment->task->attempt);
	assignment_query(assignment, QUERY__KIND__LOG, 0, on_log)->id = job_of(assignment);
	/* It has expired, or else the job is refused too. */
	assignment->if_missing = ask_whose_it_was;
	assignment_send(assignment);
}
