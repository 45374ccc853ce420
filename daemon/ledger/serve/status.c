#include "daemon/ledger/serve/status.h"

#include <dirent.h>
#include <stdbool.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/role.h"
#include "common/text.h"
#include "common/wire.h"
#include "daemon/ledger/cleanup/optional.h"
#include "daemon/ledger/cleanup/strays.h"
#include "daemon/ledger/metrics/fold.h"
#include "daemon/ledger/metrics/outcomes.h"
#include "daemon/ledger/serve/delivery.h"
#include "daemon/ledger/serve/refused.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/ledger/spool/aside.h"
#include "daemon/ledger/spool/loan.h"
#include "daemon/ledger/spool/spool.h"
#include "daemon/ledger/tasks/standing.h"
#include "daemon/store/db.h"
#include "proto/otlp.pb-c.h"

static struct arena roster_arena;
static const Roster *roster;

static bool
on_roster(struct chan *chan, void *message)
{
	arena_free(&roster_arena);
	roster = arena_clone(&roster_arena, message);
	return true;
}

const struct chan_handler status_roster_handler = {
    MASTER_ROSTER, &roster__descriptor, 64 * KIB, on_roster};

static void
list_damaged(struct arena *arena, Status *status)
{
	DIR *dir = opendir(".");

	if (dir == NULL)
		return;
	for (const struct dirent *entry; (entry = readdir(dir)) != NULL;) {
		const char *rest = text_after(entry->d_name, DB_DAMAGED);

		if (rest != NULL && strchr(rest, '-') == NULL)
			ARENA_PUSH(arena, status->damaged, status->n_damaged,
			    arena_strdup(arena, entry->d_name));
	}
	closedir(dir);
}

static void
describe_storage(struct arena *arena, Status *status)
{
	status->database_bytes = capacity_used();
	status->database_limit = role_config->storage_size;
	status->aside_records = aside_total().records;
	status->tasks_given_up = optional_tasks_given_up();
	strays_describe(arena, status);
	list_damaged(arena, status);
	for (enum share_id id = 0; id < SHARE_COUNT; id++) {
		const struct share *share = share_of(id);
		Status__Share *about = arena_message(arena, &status__share__descriptor);

		about->name = (char *)share->name;
		about->limit = share_limit(id);
		about->held = share_held(id);
		about->policy = (char *)share->policy;
		for (size_t i = 0; i < SHARE_TABLES_MAX && share->tables[i].name != NULL; i++)
			ARENA_PUSH(
			    arena, about->tables, about->n_tables, (char *)share->tables[i].name);
		ARENA_PUSH(arena, status->shares, status->n_shares, about);
	}
}

Status *
status_describe(struct arena *arena)
{
	Status *status = arena_message(arena, &status__descriptor);
	const char *trouble = capacity_refusal(true);

	status->version = VERSION;
	status->trouble = arena_strdup(arena, trouble != NULL ? trouble : "");
	status->processes = roster != NULL ? roster->processes : NULL;
	status->n_processes = roster != NULL ? roster->n_processes : 0;
	if (roster != NULL) {
		status->certificates = roster->certificates;
		status->n_certificates = roster->n_certificates;
		status->crash_loops = roster->crash_loops;
		status->n_crash_loops = roster->n_crash_loops;
		status->reload_failure = roster->reload_failure;
		status->reload_failed_at = roster->reload_failed_at;
	}
	outcomes_describe(status);
	refused_describe(arena, status);
	describe_storage(arena, status);
	status->api = standing_of_apis(arena);
	status->comments = standing_of_comments(arena);
	fold_describe(arena, status);
	for (size_t i = 0; i < spool_n_queues; i++) {
		const struct spool_queue *queue = &spool_queues[i];
		Status__Queue *about = arena_message(arena, &status__queue__descriptor);

		about->name = queue->exporter->name;
		about->backlog_records = queue->records;
		about->backlog_bytes = queue->bytes;
		about->aside_bytes = queue->aside_bytes;
		about->quota_bytes = queue->exporter->quota;
		about->oldest = spool_oldest(queue);
		about->delivered_spans = queue->delivered;
		about->dropped_spans = loan_dropped(queue);
		about->rejected_spans = queue->rejected;
		delivery_describe(
		    i, roster != NULL && (roster->on_call & ROLE_BIT(ROLE_EXPORTER)), about);
		if (queue->signal == SIGNAL__NOTICE)
			ARENA_PUSH(arena, status->destinations, status->n_destinations, about);
		else
			ARENA_PUSH(arena, status->queues, status->n_queues, about);
	}
	return status;
}
