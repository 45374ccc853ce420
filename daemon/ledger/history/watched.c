#include "daemon/ledger/history/watched.h"

#include "common/base.h"
#include "common/receiver.h"
#include "common/role.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define NEWS_MS MS_PER_DAY

void
watched_renew(int64_t key)
{
	DB_QUERY(query, "UPDATE pipelines SET watched = ? WHERE key = ? AND watched > ?");
	int64_t now = clock_now();

	if (role_config->comments)
		db_write(&query, "iii", now, key, now - NEWS_MS);
}

/*
 * A webhook is always recent, whatever its clock says. What the API gives, without `as_of`, may be
 * old.
 */
void
watched_note(int64_t key, const Commit *commit)
{
	DB_QUERY(query,
	    "UPDATE pipelines SET watched = ? WHERE key = ? AND (merge_request != 0 OR"
	    " parent_id != 0)");
	const Receiver *receiver = receiver_named(role_config, commit->origin->receiver);
	int64_t now = clock_now();

	if (receiver == NULL || !receiver->comments || commit->backfilled || commit->quiet)
		return;
	if (commit->run == NULL)
		watched_renew(key);
	else if (commit->origin->as_of != 0 || commit->run->end / NS_PER_MS > now - NEWS_MS)
		db_write(&query, "ii", now, key);
}
