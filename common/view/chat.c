#include "common/view/chat.h"

#include <math.h>
#include <string.h>

#include "common/cause.h"
#include "common/view/comparison.h"
#include "common/view/emit.h"
#include "common/view/link.h"
#include "common/view/markup.h"
#include "common/view/parts.h"
#include "common/view/site.h"
#include "common/view/words.h"

/*
 * In bytes. A block of Slack's takes 3,000 characters, and both products may split a text of over
 * 4,000 into several messages.
 */
#define PROSE_MAX 2700
#define LINKS_MAX 1250
#define SENTENCE_MAX 560
#define PHRASE_MAX 240
#define OURS_MAX 64 /* the fixed words that come before a sentence */

#define DIGEST_FINDINGS 5
#define DIGEST_TEAMS 3
#define DIGEST_WHAT_IFS 2

struct draft {
	struct view view;
	const char *web_url;
	struct buf prose, links;
};

#define PHRASE(draft, ...) arena_printf((draft)->view.arena, __VA_ARGS__)

/*
 * `ours` is trusted markup, and `sentence` is untrusted text. Neither is added without room for
 * both.
 */
static bool
say(struct draft *draft, const char *ours, const char *sentence, size_t most)
{
	if (sentence[0] == '\0' || draft->prose.length + 2 * OURS_MAX > PROSE_MAX)
		return false;
	buf_puts(&draft->prose, ours);
	markup_sentence(&draft->prose, sentence, LESSER(most, PROSE_MAX - draft->prose.length));
	return true;
}

static const char *
named(struct draft *draft, const char *before, const char *name)
{
	char *plain = arena_strdup(draft->view.arena, name);

	for (char *tick = plain; (tick = strchr(tick, '`')) != NULL;)
		*tick = '\'';
	return name[0] != '\0' ? PHRASE(draft, "%s`%s`", before, plain) : "";
}

static const char *
in_project(struct draft *draft, const char *repo, const char *workflow)
{
	return repo[0] == '\0'
	    ? ""
	    : PHRASE(draft, "%s%s", named(draft, "in ", repo), named(draft, ", ", workflow));
}

static const char *
in_projects(struct draft *draft, const Finding *finding)
{
	return PHRASE(draft, "%s%s",
	    in_project(draft, finding->repo, finding->n_repos > 1 ? "" : finding->workflow),
	    words_others(&draft->view, finding));
}

static const char *
page(struct draft *draft, const char *address)
{
	return draft->web_url[0] != '\0' ? PHRASE(draft, "%s%s", draft->web_url, address) : "";
}

static void
offer(struct draft *draft, const char *label, const char *url)
{
	markup_link(&draft->links, draft->links.length > 0 ? "  \u00b7  " : "", url, label,
	    LINKS_MAX - draft->links.length);
}

static const char *
cost(struct draft *draft, const Finding *finding)
{
	struct view priced = view_of_currency(draft->view.arena, finding->currency);
	bool has_money = (finding->worse ? finding->cost : -finding->cost) >= WORDS_CENT;

	return PHRASE(draft, "%s %s%s%s", words_time(&draft->view, fabs(finding->wait)),
	    words_cost_kind(finding), has_money ? " and " : "",
	    has_money ? words_cost(&priced, fabs(finding->cost), finding->unpriced_seconds) : "");
}

static void
offer_finding(struct draft *draft, const Finding *finding)
{
	const struct view *view = &draft->view;
	Links links = parts_links(finding);

	offer(draft, "Details", page(draft, link_finding(view, finding)));
	offer(draft, "Commit", links.commit);
	offer(draft, "Compare", links.compare);
	offer(draft, "Pipeline", links.pipeline);
	offer(draft, "Trace",
	    links.trace[0] != '\0' ? links.trace
				   : site_trace(view->site, words_trace(view, finding)));
}

static void
write_finding(struct draft *draft, const Notice *notice)
{
	const Finding *finding = notice->finding;

	buf_printf(&draft->prose, "\U0001f534 *%s*", cause_words[finding->cause].title);
	say(draft, " ", in_projects(draft, finding), PHRASE_MAX);
	buf_printf(&draft->prose, ": %s so far", cost(draft, finding));
	say(draft, "\n", finding->text, SENTENCE_MAX);
	say(draft, "\n", words_commit(&draft->view, finding), PHRASE_MAX);
	say(draft, "\n", finding->detail, SENTENCE_MAX);
	say(draft, "\n*What to do:* ", finding->advice, SENTENCE_MAX);
	offer_finding(draft, finding);
}

static void
write_resolved(struct draft *draft, const Notice *notice)
{
	const Finding *finding = notice->finding;

	buf_printf(&draft->prose, "\u2705 *Resolved: %s*", cause_words[finding->cause].title);
	say(draft, " ", in_projects(draft, finding), PHRASE_MAX);
	buf_printf(&draft->prose, ", after %s", cost(draft, finding));
	say(draft, "\n*What it was:* ", finding->text, SENTENCE_MAX);
	if (finding->ended != 0)
		buf_printf(
		    &draft->prose, "\nIt ended on %s.", words_date(&draft->view, finding->ended));
	offer_finding(draft, finding);
}

static void
write_late(struct draft *draft, const Notice *notice)
{
	const struct view *view = &draft->view;
	const LiveJob *job = notice->job;
	const char *project = in_project(draft, job->repo, job->workflow);
	bool several = notice->late_jobs > 1, widely = notice->late_projects > 1;

	buf_printf(&draft->prose, "\u23f3 *%s %s late*",
	    several ? words_count(view, notice->late_jobs, "job") : "A job",
	    several ? "are" : "is");
	say(draft, " ",
	    widely ? PHRASE(draft, "in %s", words_count(view, notice->late_projects, "project"))
		   : project,
	    PHRASE_MAX);
	say(draft, several ? "\n*The longest:* " : "\n",
	    PHRASE(draft, "%s%s%s%s", named(draft, "", job->job), named(draft, " on ", job->ref),
		widely ? " " : "", widely ? project : ""),
	    SENTENCE_MAX);
	buf_printf(&draft->prose, " has %s for %s", job->running ? "run" : "been queued",
	    words_time(view, job->seconds));
	/* Outages have made long waits usual, so it is late for another reason: see overdue.c. */
	if (!job->running && job->seconds <= job->usual_seconds)
		buf_puts(&draft->prose, ", and no runner of its class is working");
	else if (isfinite(job->usual_seconds))
		buf_printf(&draft->prose, "; %s is usual", words_time(view, job->usual_seconds));
	buf_puts(&draft->prose, ".");
	say(draft, "\n*What to do:* ",
	    job->running ? "See in its log whether it hangs, and if so cancel and retry it."
			 : PHRASE(draft, "Check that the runners%s are up and have room.",
			       named(draft, " of class ", job->runner_class)),
	    SENTENCE_MAX);
	offer(draft, "Job", job->url);
	if (job->pipeline_id[0] != '\0')
		offer(draft, "Pipeline",
		    page(draft, link_pipeline(view, job->server, job->repo, job->pipeline_id)));
	offer(draft, "Live view", page(draft, site_page(view->site, "/live")));
}

static void
write_totals(struct draft *draft, const Report *report)
{
	const struct view *view = &draft->view;
	const Measure *wait = parts_headline(report);
	const char *trend = words_trend(view, wait, EVIDENCE__UNIT__SECONDS);

	buf_printf(&draft->prose, ": %s in %s, %s to %s\nThe median %s %s (mean %s, p95 %s",
	    words_count(view, report->pipelines, "pipeline"),
	    words_count(view, report->projects, "project"), words_date(view, report->first),
	    words_date(view, report->last),
	    wait == report->push_wait ? "wait for a push was" : "pipeline took",
	    words_time(view, wait->value), words_time(view, wait->mean),
	    words_time(view, wait->p95));
	buf_printf(&draft->prose, "%s%s)", trend[0] != '\0' ? ", trend: " : "", trend);
	if (isfinite(parts_measure(report->success)->value))
		buf_printf(
		    &draft->prose, ", and %s passed", words_rate(view, report->success->value));
	buf_puts(&draft->prose, ".");
	if (isfinite(view_cost(view, report->total->cost, report->total->unpriced_seconds)))
		say(draft, " ",
		    PHRASE(draft, "Runners cost %s%s.", words_money(view, report->total->cost),
			report->total->unpriced_seconds > 0 ? ", without those that have no price"
							    : ""),
		    PHRASE_MAX);
}

static void
write_digest(struct draft *draft, const Notice *notice)
{
	const struct view *view = &draft->view;
	const Report *report = notice->report;
	struct site week = *view->site;
	size_t shown = 0;

	buf_puts(&draft->prose, "\U0001f4ca *The week in CI*");
	week.since = "7d";
	for (size_t i = 0; i < LESSER(week.n_teams, DIGEST_TEAMS); i++)
		say(draft, i == 0 ? " for " : ", ", named(draft, "", week.teams[i]), OURS_MAX);
	if (week.n_teams > DIGEST_TEAMS)
		buf_puts(&draft->prose, " and others");
	offer(draft, "Overview", page(draft, site_page(&week, "/")));
	if (report->pipelines == 0) {
		buf_puts(&draft->prose, ": no pipeline ran.");
		return;
	}
	write_totals(draft, report);
	say(draft, "\n", comparison_opening(view), SENTENCE_MAX);
	for (; shown < LESSER(report->n_findings, DIGEST_FINDINGS); shown++) {
		const Finding *finding = report->findings[shown];

		say(draft, PHRASE(draft, "%s\n\u2022 ", shown == 0 ? "\n\n*Findings*" : ""),
		    PHRASE(draft, "%s, %s%s%s: %s", cost(draft, finding), words_state(finding),
			named(draft, ", in ", finding->repo), words_others(view, finding),
			finding->text),
		    SENTENCE_MAX * 2 / 3);
	}

	int64_t more = (int64_t)(report->n_findings - shown) + report->findings_left_out;

	if (more > 0)
		say(draft, "\n\u2022 ", PHRASE(draft, "and %s more", words_number(view, more)),
		    PHRASE_MAX);
	else if (shown == 0 && notice->muted == 0)
		say(draft, "\n", words_verdict(view), SENTENCE_MAX);
	if (notice->muted > 0)
		say(draft, "\n",
		    PHRASE(draft, "Not listed: %s.",
			words_count(view, notice->muted, "muted finding")),
		    PHRASE_MAX);
	for (size_t i = 0; i < LESSER(report->n_what_ifs, DIGEST_WHAT_IFS); i++) {
		const WhatIf *what_if = report->what_ifs[i];

		say(draft, PHRASE(draft, "%s\n\u2022 ", i == 0 ? "\n\n*What would help most*" : ""),
		    PHRASE(draft, "%s %s: %s less for each push", words_what_if(view, what_if),
			in_project(draft, what_if->repo, what_if->workflow),
			words_time(view, what_if->saves)),
		    PHRASE_MAX);
	}
}

/* With `verbatim`, Slack makes no link or mention automatically. */
static void
put_text(struct buf *out, const char *name, const struct buf *markup)
{
	emit_open(out, name, '{');
	emit_text(out, "type", "mrkdwn");
	emit_text(out, "text", buf_text(markup));
	emit_flag(out, "verbatim", true);
	emit_close(out, '}');
}

/* Slack shows the blocks, and takes the text for notifications. Mattermost shows the text. */
static void
put_message(struct buf *out, struct draft *draft)
{
	emit_open(out, NULL, '{');
	emit_text(out, "text",
	    PHRASE(draft, "%s%s%s", buf_text(&draft->prose), draft->links.length > 0 ? "\n" : "",
		buf_text(&draft->links)));
	emit_open(out, "blocks", '[');
	emit_open(out, NULL, '{');
	emit_text(out, "type", "section");
	put_text(out, "text", &draft->prose);
	emit_close(out, '}');
	if (draft->links.length > 0) {
		emit_open(out, NULL, '{');
		emit_text(out, "type", "section");
		put_text(out, "text", &draft->links);
		emit_close(out, '}');
	}
	emit_close(out, ']');
	emit_flag(out, "unfurl_links", false);
	emit_flag(out, "unfurl_media", false);
	emit_close(out, '}');
}

void
chat_message(struct buf *out, struct arena *arena, const Config *config, const Exporter *to,
    const Notice *notice)
{
	static void (*const writers[])(struct draft *, const Notice *) = {
	    [NOTICE__EVENT__FINDING] = write_finding,
	    [NOTICE__EVENT__RESOLVED] = write_resolved,
	    [NOTICE__EVENT__LATE] = write_late,
	    [NOTICE__EVENT__DIGEST] = write_digest,
	};
	static const Inquiry inquiry = INQUIRY__INIT;
	Report bare = REPORT__INIT;
	struct site site = {
	    arena, .trace_url = config->web_trace_url, .teams = to->teams, .n_teams = to->n_teams};
	struct draft draft = {
	    {arena, &inquiry, notice->report != NULL ? notice->report : &bare, .site = &site},
	    config->web_url};

	bare.several_servers = true; /* one finding cannot know, so its links name its server */
	if (notice->sample)
		buf_puts(&draft.prose, "This is a test of pipetrace's notices, and is made up.\n");
	writers[notice->event](&draft, notice);
	put_message(out, &draft);
	buf_free(&draft.prose);
	buf_free(&draft.links);
}
