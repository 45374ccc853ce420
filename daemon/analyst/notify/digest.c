#include "daemon/analyst/notify/digest.h"

#include <inttypes.h>

#include "common/destination.h"
#include "common/table.h"
#include "common/text.h"
#include "daemon/analyst/findings/share.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/report/report.h"
#include "proto/memo.pb-c.h"

#define PREFIX "digest "
#define MINUTE INT64_C(60000)
#define WEEK (7 * MS_PER_DAY)
#define FIRST_MONDAY (4 * MS_PER_DAY) /* of 1970 */
#define ROWS 10

int64_t
digest_interval(const Config *config)
{
	return destination_wanted(config, NOTICE__EVENT__DIGEST)
	    ? LESSER(config->notify_interval, MINUTE)
	    : 0;
}

static int64_t
last_week_end(const struct check *check)
{
	int64_t first = FIRST_MONDAY + check->config->digest_day * MS_PER_DAY +
	    check->config->digest_minute * MINUTE;

	return check->now - (check->now - first) % WEEK;
}

/* The report's list is truncated, so muted findings are counted in the full list. */
static void
drop_muted(Notice *notice, struct list shares)
{
	Report *report = notice->report;
	size_t kept = 0;

	for (size_t i = 0; i < shares.count; i++)
		notice->muted += settings_mutes(shares.items[i]->id);
	for (size_t i = 0; i < report->n_findings; i++)
		if (!settings_mutes(report->findings[i]->id))
			report->findings[kept++] = report->findings[i];
	report->n_findings = kept;
	report->findings_left_out = (int64_t)(shares.count - kept) - notice->muted;
}

static void
send_week(struct check *check, const Exporter *destination, int64_t end)
{
	struct arena *arena = check->query.arena;
	Inquiry inquiry = filter_of_destination(destination);
	struct report_observer observer = {0};
	Notice notice = NOTICE__INIT;

	inquiry.since = end - WEEK;
	inquiry.until = end - 1;
	inquiry.limit = ROWS;
	notice.report = report_make_observed(&check->query, &inquiry, &observer);
	if (check->query.code != SQLITE_OK || notice.report->pipelines == 0)
		return;
	drop_muted(&notice, share_of_list(arena, observer.findings, &inquiry));
	notice.id = arena_printf(arena, "digest-%.10s-%016" PRIx64, text_time(end).text,
	    table_fingerprint((struct table_key){0, &destination->name, 1}));
	notice.event = NOTICE__EVENT__DIGEST;
	notice.time = check->now;
	check_send(check, destination, &notice);
}

void
digest_check(struct check *check)
{
	int64_t end = last_week_end(check);

	check_forget_departed(check, PREFIX, NOTICE__EVENT__DIGEST);
	for (size_t i = 0; i < check->config->n_exporters; i++) {
		const Exporter *destination = check->config->exporters[i];

		if (!destination_takes(destination, NOTICE__EVENT__DIGEST))
			continue;
		const char *key = arena_printf(check->query.arena, PREFIX "%s", destination->name);
		const DigestMemo *memo = check_recall(check, key, &digest_memo__descriptor);
		DigestMemo next = DIGEST_MEMO__INIT;

		if (check->query.code != SQLITE_OK || (memo != NULL && end <= memo->after))
			continue;
		/*
		 * Half a week, so that changing the digest's day does not send nearly the same
		 * digest again.
		 */
		next.after = memo != NULL ? end + WEEK / 2 : check->now;
		check_remember(check, key, 0, &next);
		if (memo != NULL) {
			send_week(check, destination, end);
			return; /* a report is costly, so each check makes only one */
		}
	}
}
