#include "daemon/ledger/serve/validate.h"

#include <string.h>

#include "common/model.h"
#include "common/wire.h"
#include "daemon/ledger/history/projects.h"
#include "daemon/ledger/history/steps.h"
#include "daemon/ledger/size_limit/admit.h"

#define DIGEST_MIN 8
#define DIGEST_MAX 32

static bool
is_name(const char *text)
{
	return strlen(text) <= MODEL_NAME_MAX;
}

static bool
are_names(char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!is_name(texts[i]))
			return false;
	return count <= MODEL_LIST_MAX;
}

#define ARE_NAMES(...) are_names((char *[]){__VA_ARGS__}, COUNT(((char *[]){__VA_ARGS__})))

static bool
is_id_or_none(const char *text)
{
	return text[0] == '\0' || model_is_id(text);
}

static bool
is_span_of_time(int64_t start, int64_t end)
{
	return start >= 0 && end >= start;
}

static bool
is_trace_id(ProtobufCBinaryData id)
{
	return id.len == 0 || id.len == MODEL_TRACE_ID_SIZE;
}

static bool
is_valid_attempt(const Attempt *attempt)
{
	return model_is_id(attempt->id) &&
	    ARE_NAMES(attempt->name, attempt->stage, attempt->runner_class, attempt->failure_reason,
		attempt->failed_step) &&
	    (attempt->runner == NULL ||
		(is_id_or_none(attempt->runner->id) && is_name(attempt->runner->description))) &&
	    (attempt->environment == NULL || is_name(attempt->environment->name)) &&
	    (attempt->needs == NULL || are_names(attempt->needs->jobs, attempt->needs->n_jobs)) &&
	    steps_are_valid(attempt->steps, attempt->n_steps) && is_trace_id(attempt->trace_id) &&
	    (unsigned)attempt->result < MODEL_RESULTS &&
	    (attempt->run == 0 || is_span_of_time(attempt->started, attempt->finished));
}

static bool
is_valid_summary(const Summary *summary)
{
	return ARE_NAMES(summary->branch, summary->name, summary->workflow, summary->source,
		   summary->target_branch, summary->title, summary->author) &&
	    are_names(summary->stages, summary->n_stages) && is_id_or_none(summary->trigger_id) &&
	    is_id_or_none(summary->merge_request) && is_trace_id(summary->trace_id) &&
	    (unsigned)summary->result < MODEL_RESULTS;
}

/* A commit that awaits no sync must hold only what may be lost. */
static bool
is_valid_kind(const Commit *commit)
{
	if (commit->kind == COMMIT__KIND__WHOLE)
		return true;
	if (commit->kind == COMMIT__KIND__BLIND)
		return commit->history.len == 0 && commit->n_records == 0 && commit->run == NULL;
	if (commit->kind == COMMIT__KIND__ONE_JOB)
		return commit->n_attempts <= 1 && commit->history.len == 0;
	return (unsigned)commit->kind <= COMMIT__KIND__FILTERED && commit->history.len == 0 &&
	    commit->summary == NULL && commit->n_records == 0 &&
	    (commit->n_attempts == 0 ||
		(commit->n_attempts == 1 && commit->attempts[0]->finished == 0 &&
		    commit->attempts[0]->run == 0));
}

bool
validate_commit(const Commit *commit)
{
	const Origin *origin = commit->origin;

	for (size_t i = 0; i < commit->n_attempts; i++)
		if (!is_valid_attempt(commit->attempts[i]))
			return false;
	return is_valid_kind(commit) && model_is_id(commit->pipeline_id) &&
	    is_id_or_none(commit->parent_id) && is_id_or_none(commit->root_id) && origin != NULL &&
	    projects_is_valid(origin->project) &&
	    ARE_NAMES(commit->instance, origin->receiver, origin->ref, origin->sha) &&
	    (commit->summary == NULL || is_valid_summary(commit->summary)) &&
	    (commit->run == NULL ||
		(commit->summary != NULL && is_trace_id(commit->run->trace_id) &&
		    is_span_of_time(commit->run->start, commit->run->end))) &&
	    admit_are_spans(commit->records, commit->n_records);
}

bool
validate_lookup(const Lookup *lookup)
{
	return model_is_id(lookup->pipeline_id) && is_name(lookup->instance);
}

bool
validate_push(const Push *push)
{
	return model_is_id(push->job_id) && ARE_NAMES(push->instance, push->path) &&
	    push->n_receivers > 0 && are_names(push->receivers, push->n_receivers) &&
	    steps_are_valid(push->steps, push->n_steps);
}

static bool
are_test_names(char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strlen(names[i]) > WIRE_TEST_NAME_MAX)
			return false;
	return count <= WIRE_TESTS_MAX;
}

bool
validate_tests(const TestReport *report)
{
	size_t count = report->n_ids;

	if (report->n_suite_indexes != count || report->n_names != count ||
	    report->outcomes.len != count || report->n_seconds != count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (report->suite_indexes[i] >= report->n_suites ||
		    report->outcomes.data[i] > TEST_OUTCOME__TEST_FLAKY)
			return false;
	return model_is_id(report->job_id) && ARE_NAMES(report->instance, report->path) &&
	    (report->from_api ? model_is_id(report->pipeline_id)
			      : report->pipeline_id[0] == '\0') &&
	    report->n_receivers > 0 && are_names(report->receivers, report->n_receivers) &&
	    report->digest.len >= DIGEST_MIN && report->digest.len <= DIGEST_MAX &&
	    are_test_names(report->names, count) &&
	    are_test_names(report->suites, report->n_suites);
}
