#include "daemon/ledger/tests/arrivals.h"

#include "common/base.h"
#include "common/role.h"
#include "common/text.h"
#include "daemon/ledger/history/address.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/ledger/tests/days.h"
#include "daemon/ledger/tests/names.h"
#include "daemon/ledger/tests/old_tests.h"
#include "daemon/ledger/tests/reports.h"
#include "daemon/ledger/tests/waiting.h"
#include "daemon/store/db.h"

#define WORK_BYTES (2 * MIB) /* after which webhooks get their turn */
#define REPORT_SHARE 2 /* one report may take half of the share */

/* Returns why there is no room, or NULL. It may delete history. */
static const char *
make_room(size_t bytes)
{
	if (!old_tests_make_room((int64_t)bytes))
		return "test results are above their share of daemon.storage.max_size";
	return capacity_refusal_of(bytes, false);
}

/*
 * The steps of arrivals_work() return roughly the bytes that they wrote, or 0 if they cannot run.
 */
static size_t
place_next(void)
{
	struct arena arena = {0};
	int64_t key;
	const TestReport *report = waiting_next(&arena, &key);
	size_t bytes = report != NULL ? reports_size(report) : 0;

	if (report != NULL && make_room(bytes) == NULL) {
		waiting_remove(key);
		reports_store(report->pipeline_id, report);
	} else {
		bytes = 0;
	}
	arena_free(&arena);
	return bytes;
}

bool
arrivals_work(void)
{
	/* In this order, a summary never has a test whose name is not stored yet. */
	static size_t (*const steps[])(void) = {names_write_next, place_next, days_fold_next};

	for (size_t done = 0, bytes; done < WORK_BYTES; done += bytes) {
		if (share_held(SHARE_TESTS) == 0 || db_failed() || capacity_refusal(false) != NULL)
			return false;
		bytes = 0;
		for (size_t i = 0; i < COUNT(steps) && bytes == 0; i++)
			bytes = steps[i]();
		if (bytes == 0)
			return false;
	}
	return true;
}

/* A waiting report must fit later too. */
static const char *
size_refusal(struct arena *arena, size_t bytes)
{
	int64_t most = share_limit(SHARE_TESTS) / REPORT_SHARE;

	return (int64_t)bytes <= most
	    ? NULL
	    : arena_printf(arena,
		  "this report would take %s, and daemon.storage.max_size leaves %s for one",
		  text_size((double)bytes).text, text_size((double)most).text);
}

static void
refuse(Verdict *verdict, Verdict__Code code, const char *reason)
{
	if (reason != NULL) {
		verdict->code = code;
		verdict->reason = (char *)reason;
	}
}

void
arrivals_take(struct arena *arena, const TestReport *report, Verdict *verdict)
{
	struct address_target target = {.pipeline_id = report->pipeline_id};
	size_t bytes = reports_size(report);

	/* Nothing is deleted for a report that will be refused. */
	if (!report->from_api)
		refuse(verdict, VERDICT__CODE__FOREIGN,
		    address_find(arena, &ADDRESS_OF(report), &target));
	if (verdict->code == VERDICT__CODE__SYNCED)
		refuse(verdict, VERDICT__CODE__LIMITED, size_refusal(arena, bytes));
	if (verdict->code != VERDICT__CODE__SYNCED)
		return;
	if (target.pipeline_id == NULL) {
		if (waiting_has(report))
			return;
		refuse(verdict, VERDICT__CODE__LIMITED, waiting_refusal(report, target.project));
	}
	if (verdict->code == VERDICT__CODE__SYNCED)
		refuse(verdict, VERDICT__CODE__FAILED, make_room(bytes));
	if (verdict->code != VERDICT__CODE__SYNCED)
		return;
	if (target.pipeline_id == NULL) {
		waiting_add(report, target.project);
	} else {
		reports_store(target.pipeline_id, report);
		arrivals_work();
	}
}

bool
arrivals_follow(int64_t pipeline, const Commit *commit)
{
	if (share_held(SHARE_TESTS) == 0)
		return false;

	bool released = waiting_release(commit);

	return (days_note(pipeline) || released) && arrivals_work();
}
