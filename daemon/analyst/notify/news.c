#include "daemon/analyst/notify/news.h"

#include <inttypes.h>

#include "common/cause.h"
#include "common/destination.h"
#include "common/model.h"
#include "daemon/analyst/findings/save.h"
#include "daemon/analyst/findings/share.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/notify/allowance.h"
#include "daemon/analyst/stats/thresholds.h"

#define PREFIX "finding "
#define USUAL_INTERVAL_MS (10 * 60 * 1000)

struct news {
	struct check *check;
	struct arena *arena;
	struct entries entries;
	struct check_memo *memos; /* one for each time that a finding was sent */
	size_t n_memos;
	bool backfills;
	int64_t latest_run; /* 0 until it is needed */
};

static bool
wants_findings(const Exporter *exporter)
{
	return destination_takes(exporter, NOTICE__EVENT__FINDING) ||
	    destination_takes(exporter, NOTICE__EVENT__RESOLVED);
}

int64_t
news_interval(const Config *config)
{
	bool wanted = config->counts_metrics;

	for (size_t i = 0; i < config->n_exporters; i++)
		wanted |= wants_findings(config->exporters[i]);
	if (!wanted)
		return 0;
	return config->notify_interval > 0 ? config->notify_interval : USUAL_INTERVAL_MS;
}

static bool
is_open(const FindingMemo *memo)
{
	return memo->resolved == 0 || memo->faded;
}

static int64_t
last_run_of(const Finding *finding)
{
	int64_t last = finding->end;

	for (size_t i = 0; i < finding->n_charges; i++)
		for (size_t k = 0; k < finding->charges[i]->n_created; k++)
			last = GREATER(last, finding->charges[i]->created[k]);
	return last;
}

static int64_t
latest_run(struct news *news)
{
	struct query *query = &news->check->query;

	if (news->latest_run == 0)
		news->latest_run = query_number(query,
		    query_start(query,
			"SELECT max((SELECT max(created) FROM pipelines WHERE project = projects.key"
			" AND trace_id NOTNULL AND created <= ?)) FROM projects",
			"i", news->check->now));
	return news->latest_run;
}

static void
send_notice(const struct news *news, const Exporter *destination, Notice__Event event,
    const FindingMemo *memo, Finding share)
{
	Notice notice = NOTICE__INIT;
	bool is_part = destination->n_projects + destination->n_teams > 0 &&
	    (ids_is_of_runners(&share) || share.is_shared);

	if (!destination_takes(destination, event))
		return;
	share.id = memo->finding->id;
	notice.id =
	    arena_printf(news->arena, "%s-%s-%" PRIx64 "%s%s", destination_events[event], share.id,
		(uint64_t)memo->sent_after, is_part ? "-" : "", is_part ? destination->name : "");
	notice.event = event;
	notice.time = news->check->now;
	notice.finding = &share;
	check_send(news->check, destination, &notice);
}

/* The entry with that id, else one that it was merged into, else NULL. */
static const Listed *
entry_of(const struct news *news, const char *id)
{
	const Listed *found = ids_find(news->entries, id);

	for (size_t i = 0; found == NULL && i < news->entries.count; i++)
		if (model_among(
			news->entries.items[i]->other_ids, news->entries.items[i]->n_other_ids, id))
			found = news->entries.items[i];
	return found;
}

/* A muted finding ends without a notice, so that unmuting it sends no stale one. */
static void
resolve(const struct news *news, FindingMemo *memo, const Finding *finding)
{
	const Config *config = news->check->config;
	bool is_muted = settings_mutes(finding->id) || settings_mutes(memo->finding->id);

	for (size_t i = 0; i < config->n_exporters && !is_muted; i++) {
		const Exporter *each = config->exporters[i];
		Inquiry inquiry = filter_of_destination(each);

		if (!model_among(memo->sent_to, memo->n_sent_to, each->name))
			continue;

		const Finding *share = share_of_finding(news->arena, finding, &inquiry);

		if (finding->n_charges == 0 &&
		    filter_passes_project(&inquiry, finding->server, finding->repo))
			share = finding;
		if (share != NULL)
			send_notice(news, each, NOTICE__EVENT__RESOLVED, memo, *share);
	}
	memo->resolved = news->check->now;
	memo->faded = false;
	memo->resolved_after = last_run_of(finding);
}

/* A memo names no project, so that it survives when one of a finding's projects is forgotten. */
static void
remember(const struct news *news, const char *key, FindingMemo memo)
{
	Finding only_id = FINDING__INIT;

	only_id.id = memo.finding->id;
	memo.finding = &only_id;
	memo.base.n_unknown_fields = 0;
	check_remember(news->check, key, 0, &memo);
}

static void
follow_sent(const struct news *news)
{
	for (const struct check_memo *each = news->memos; each < news->memos + news->n_memos;
	     each++) {
		FindingMemo *memo = each->message;
		const Listed *entry =
		    memo->finding != NULL ? entry_of(news, memo->finding->id) : NULL;

		if (entry == NULL) {
			check_remember(news->check, each->key, 0, NULL);
		} else if (is_open(memo) && !entry->finding->ongoing) {
			resolve(news, memo, entry->finding);
			remember(news, each->key, *memo);
		}
	}
}

/* Whether an entry has taken over the runs of the finding with this id, or is that finding. */
static bool
covers(const struct news *news, const Listed *entry, const char *id)
{
	const Listed *sent = ids_find(news->entries, id);

	return sent == entry || model_among(entry->other_ids, entry->n_other_ids, id) ||
	    (sent != NULL && sent->lost && ids_is_same_cause(sent, entry));
}

/*
 * The time from which a finding's runs are new to a destination; INT64_MAX if it was sent them all.
 */
static int64_t
news_since(const struct news *news, const Listed *entry, const Exporter *destination)
{
	int64_t since = 0;

	for (size_t i = 0; i < news->n_memos; i++) {
		const FindingMemo *memo = news->memos[i].message;

		if (memo->finding != NULL && covers(news, entry, memo->finding->id) &&
		    (model_among(memo->sent_to, memo->n_sent_to, destination->name) ||
			model_among(memo->withheld_from, memo->n_withheld_from, destination->name)))
			since =
			    is_open(memo) ? INT64_MAX : GREATER(since, memo->resolved_after + 1);
		if (since == INT64_MAX)
			break;
	}
	return since;
}

/* The cost is that of all projects, whichever of them a destination takes. */
static bool
is_worth_sending(const struct news *news, const Listed *entry, const Exporter *destination)
{
	const Finding *finding = entry->finding;
	Inquiry inquiry = INQUIRY__INIT;

	if (entry->lost || !finding->ongoing || !finding->worse || settings_mutes(finding->id) ||
	    (inquiry.since = news_since(news, entry, destination)) == INT64_MAX ||
	    (news->backfills && last_run_of(finding) < news->check->now - NEWS_BACKFILL_RECENT_MS))
		return false;

	const Finding *cost = share_of_finding(news->arena, finding, &inquiry);

	return cost != NULL &&
	    (finding->cause == CAUSE_BROKEN ||
		1000 * cost->wait >= (double)news->check->config->notify_min_wait);
}

static void
announce(struct news *news, const Exporter *destination, struct allowance allowance,
    const Finding *share)
{
	const Listed *entry = ids_find(news->entries, share->id);
	int64_t began = GREATER(share->time, news_since(news, entry, destination));
	bool is_old = allowance.all_is_old || began < latest_run(news) - NEWS_OLD_MS;
	FindingMemo memo = FINDING_MEMO__INIT;
	char *name = destination->name;

	memo.finding = entry->finding;
	memo.sent_after = last_run_of(entry->finding);
	if (is_old && !allowance_spend(news->check, allowance)) {
		memo.withheld_from = &name;
		memo.n_withheld_from = 1;
	} else {
		memo.sent_to = &name;
		memo.n_sent_to = 1;
		send_notice(news, destination, NOTICE__EVENT__FINDING, &memo, *share);
	}
	remember(news,
	    arena_printf(news->arena, PREFIX "%s %" PRIx64 " %s", share->id,
		(uint64_t)memo.sent_after, name),
	    memo);
}

/* In the report's order, but findings with no recent run come last. */
static void
announce_all(struct news *news, const Exporter *destination, struct allowance allowance)
{
	Inquiry inquiry = filter_of_destination(destination);
	struct list worthy = {0};

	for (size_t i = 0; i < news->entries.count; i++)
		if (is_worth_sending(news, news->entries.items[i], destination))
			ARENA_PUSH(news->arena, worthy.items, worthy.count,
			    news->entries.items[i]->finding);
	worthy = share_of_list(news->arena, worthy, &inquiry);
	for (int dormant = 0; dormant <= 1; dormant++)
		for (size_t i = 0; i < worthy.count; i++)
			if ((worthy.items[i]->end < latest_run(news) - NEWS_OLD_MS) == dormant)
				announce(news, destination, allowance, worthy.items[i]);
}

void
news_check(struct check *check)
{
	struct query *query = &check->query;
	const NewsMemo *before = check_recall(check, "news", &news_memo__descriptor);
	NewsMemo next = NEWS_MEMO__INIT;

	list_refresh(query);
	if (query->code != SQLITE_OK)
		return;
	save_findings(check);

	struct news news = {check, query->arena, list_entries()};

	news.memos = check_recall_all(check, PREFIX, &finding_memo__descriptor, &news.n_memos);
	news.backfills = query_number(query,
	    query_start(query, "SELECT EXISTS (SELECT 1 FROM tasks WHERE backfill > 0)", ""));
	follow_sent(&news);
	for (size_t i = 0; i < check->config->n_exporters; i++) {
		const Exporter *each = check->config->exporters[i];

		if (wants_findings(each))
			announce_all(&news, each,
			    allowance_open(check, before, &next, each, news.backfills));
	}
	if (before == NULL ? next.n_allowances > 0 : !arena_same(query->arena, before, &next))
		check_remember(check, "news", 0, &next);
}
