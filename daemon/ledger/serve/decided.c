#include "daemon/ledger/serve/decided.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"
#include "common/wire.h"
#include "daemon/ledger/cleanup/optional.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/serve/progress.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/ledger/spool/letters.h"
#include "daemon/ledger/tasks/schedule.h"
#include "daemon/store/db.h"
#include "proto/intake.pb-c.h"
#include "proto/notice.pb-c.h"

#define KEY_MAX (4 * MODEL_TEXT_MAX)
#define BODY_MAX (1 * MIB)

static bool
is_valid(const Decided *decided)
{
	for (size_t i = 0; i < decided->n_memos; i++)
		if (strlen(decided->memos[i]->key) > KEY_MAX ||
		    decided->memos[i]->body.len > BODY_MAX)
			return false;
	for (size_t i = 0; i < decided->n_letters; i++)
		if (decided->letters[i]->body.len == 0 || decided->letters[i]->body.len > BODY_MAX)
			return false;
	return true;
}

static void
store_memo(const Memo *memo)
{
	DB_QUERY(put, "INSERT OR REPLACE INTO memos VALUES (?, ?, ?)");
	DB_QUERY(drop, "DELETE FROM memos WHERE key = ?");

	if (memo->body.len > 0)
		db_write(&put, "sib", memo->key, memo->project, memo->body);
	else
		db_write(&drop, "s", memo->key);
}

/* Whether the findings' share has room. If so, the bytes are charged. */
static bool
reserve(size_t bytes)
{
	if (share_held(SHARE_FINDINGS) + (int64_t)bytes > share_limit(SHARE_FINDINGS) ||
	    capacity_refusal_of(bytes, false) != NULL)
		return false;
	capacity_charge(bytes);
	return true;
}

/*
 * Rows of a project that has just been forgotten are not stored. Cached results are evicted to make
 * room.
 */
static void
store_finding(const FindingRow *row)
{
	DB_QUERY(drop, "DELETE FROM findings WHERE id = ?");
	DB_QUERY(put, "INSERT INTO findings SELECT ?, key, ?, ? FROM projects WHERE key = ?");
	size_t bytes = finding_row__get_packed_size(row);

	db_write(&drop, "s", row->id);
	while (share_held(SHARE_FINDINGS) + (int64_t)bytes > share_limit(SHARE_FINDINGS) &&
	    optional_drop_result())
		continue;
	if (row->body.len > 0 && reserve(bytes))
		db_write(&put, "sbbi", row->id, row->gauge, row->body, row->project);
}

static void
store_result(const ResultRow *row)
{
	DB_QUERY(drop, "DELETE FROM results WHERE project = ?");
	DB_QUERY(put, "INSERT INTO results SELECT key, ? FROM projects WHERE key = ?");

	db_write(&drop, "i", row->project);
	if (row->body.len > 0 && reserve(row->body.len))
		db_write(&put, "bi", row->body, row->project);
}

/* The size of the part that must be stored completely or not at all. */
static size_t
essential_size(Decided decided)
{
	decided.n_findings = decided.n_results = 0;
	return decided__get_packed_size(&decided);
}

static bool
on_decided(struct chan *analyst, void *message)
{
	DB_QUERY(generation, "SELECT value FROM meta WHERE name = 'memos'");
	DB_QUERY(advance, "INSERT OR REPLACE INTO meta VALUES ('memos', ?)");
	const Decided *decided = message;
	size_t bytes = essential_size(*decided);
	Verdict verdict = VERDICT__INIT;

	if (!is_valid(decided))
		return false;
	if (capacity_refusal_of(bytes, false) != NULL) {
		verdict.code = VERDICT__CODE__FAILED;
	} else if (db_number(&generation, "") != decided->generation) {
		verdict.code = VERDICT__CODE__STALE;
	} else {
		db_write(&advance, "i", decided->generation + 1);
		for (size_t i = 0; i < decided->n_memos; i++)
			store_memo(decided->memos[i]);
		for (size_t i = 0; i < decided->n_letters; i++)
			letters_append(decided->letters[i]);
		for (size_t i = 0; i < decided->n_remarks; i++)
			schedule_remark(decided->remarks[i]);
		capacity_charge(bytes);
		for (size_t i = 0; i < decided->n_findings; i++)
			store_finding(decided->findings[i]);
		for (size_t i = 0; i < decided->n_results; i++)
			store_result(decided->results[i]);
	}
	commit_answer(analyst, 0, HISTORY_VERDICT, &verdict);
	return true;
}

static bool
on_freshen(struct chan *analyst, void *message)
{
	progress_publish();
	chan_send(analyst, ANALYST_FRESHEN, NULL);
	return true;
}

const struct chan_handler decided_handlers[] = {
    {ANALYST_FRESHEN, NULL, 0, on_freshen},
    {ANALYST_DECIDED, &decided__descriptor, WIRE_LARGE, on_decided},
    {0},
};
