/* backfill: has the daemon load history from an API, and shows how far it has come. */
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/ci_api.h"
#include "common/log.h"
#include "common/model.h"
#include "common/text.h"
#include "common/wire.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"
#include "proto/tasks.pb-c.h"

#define POLL_MS 200
#define LINE_EVERY_MS 5000 /* where the line cannot be redrawn */
#define STANDSTILL_MS 2000 /* a shorter wait needs no explanation */
#define STALLS_AT_FIRST 2
#define STALLS_LATER 8 /* about three minutes */

static Backfill
read_arguments(int argc, char *argv[])
{
	static const struct option options[] = {{"project", required_argument, NULL, 'p'},
	    {"group", required_argument, NULL, 'g'}, {"since", required_argument, NULL, 's'},
	    {"receiver", required_argument, NULL, 'r'}, {"export", no_argument, NULL, 'e'}, {0}};
	Backfill request = BACKFILL__INIT;
	int scopes = 0;

	request.since = client_since("90d");
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'p' || option == 'g') {
			request.scope = optarg;
			request.group = option == 'g';
			scopes++;
		} else if (option == 's') {
			request.since = client_since(optarg);
		} else if (option == 'r') {
			request.receiver = optarg;
		} else if (option == 'e') {
			request.exports = true;
		} else {
			commands_usage();
		}
	}
	if (scopes != 1 || optind != argc)
		commands_usage();
	if (!model_is_scope(request.scope))
		log_fatal(
		    "\"%.80s\" is neither a path such as group/project nor an id", request.scope);
	return request;
}

static void
describe(struct buf *out, const Progress *progress)
{
	buf_printf(out,
	    "projects: %" PRId64 ", pipelines: %" PRId64 " of %" PRId64 " (%" PRId64
	    " known before), job logs: %" PRId64,
	    progress->projects, progress->loaded + progress->known,
	    GREATER(progress->found, progress->loaded + progress->known), progress->known,
	    progress->logs);
	if (progress->skipped > 0)
		buf_printf(out, ", projects skipped: %" PRId64, progress->skipped);
	if (progress->failed > 0)
		buf_printf(out, ", failed: %" PRId64, progress->failed);
}

/* What has been shown so far. Times are steady milliseconds. */
struct display {
	bool redraws, has_warned;
	int64_t shown_at, moved_at;
	int64_t work;
	const char *reason; /* of the last wait */
};

static int64_t
work_of(const Progress *progress)
{
	return progress->found + progress->loaded + progress->logs;
}

/* A line that wraps cannot be redrawn. So wrapping is turned off for it, and each new reason gets a
 * line of its own. */
static void
show(struct display *display, const Progress *progress)
{
	int64_t now = base_steady_ms();
	struct buf line = {0};

	if (work_of(progress) != display->work)
		display->moved_at = now;
	display->work = work_of(progress);

	const Wait *wait = now - display->moved_at >= STANDSTILL_MS ? progress->wait : NULL;
	bool is_new = wait != NULL && !model_same(wait->reason, display->reason);

	if (!display->redraws && !is_new && now - display->shown_at < LINE_EVERY_MS)
		return;
	if (is_new)
		display->reason = wait->reason;
	if (is_new && display->redraws) {
		fputs("\033[K", stderr);
		log_info("waiting for %s", wait->reason);
	}
	describe(&line, progress);
	if (wait != NULL) {
		buf_puts(&line, display->redraws ? "; waiting" : "; waiting for ");
		text_visible(&line, display->redraws ? "" : wait->reason);
		client_wait_left(&line, wait);
	}
	fprintf(stderr, display->redraws ? "\033[?7l%s\033[K\033[?7h\r" : "%s\n", line.data);
	display->shown_at = now;
	buf_free(&line);
}

static void
warn_of_instance(struct display *display, const Progress *progress)
{
	if (display->has_warned || progress->linked_instance[0] == '\0')
		return;
	display->has_warned = true;
	if (display->redraws)
		fputs("\033[K", stderr);
	log_warn(
	    "the API's links name %s, but these pipelines are stored under %s, apart from those of the webhooks; set api.instance to %s, reload, and repeat the command",
	    progress->linked_instance, progress->instance, progress->linked_instance);
}

static const Progress *
ask_again(struct client *client, const Backfill *request)
{
	nanosleep(&(struct timespec){.tv_nsec = POLL_MS * NS_PER_MS}, NULL);
	return client_ask(client, CONTROL_BACKFILL, request, &progress__descriptor);
}

/* Returns the backfill's first progress, once no other is running. */
static const Progress *
begin(struct client *client, const Backfill *request)
{
	const Progress *progress =
	    client_ask(client, CONTROL_BACKFILL, request, &progress__descriptor);

	for (const char *said = ""; progress->queued; progress = ask_again(client, request)) {
		if (!model_same(said, progress->wait->reason))
			log_info(
			    "waiting for %s, since one runs at a time", progress->wait->reason);
		said = progress->wait->reason;
	}
	log_info("%s %s since %s; interrupt at any time, and repeat the command to resume",
	    progress->resumed ? "resuming" : "loading", request->scope,
	    text_time(request->since).text);
	return progress;
}

/* Shows the progress until the end, and returns the last. */
static const Progress *
follow(struct client *client, const Backfill *request, const Progress *progress)
{
	int64_t before = work_of(progress), now = base_steady_ms();
	struct display display = {
	    isatty(STDERR_FILENO), .shown_at = now, .moved_at = now, .work = before, .reason = ""};

	for (; !progress->finished; progress = ask_again(client, request)) {
		if (progress->stalls >=
		    (work_of(progress) > before ? STALLS_LATER : STALLS_AT_FIRST))
			break;
		warn_of_instance(&display, progress);
		show(&display, progress);
	}
	warn_of_instance(&display, progress);
	if (display.redraws)
		fputs("\033[K", stderr);
	if (!progress->finished)
		log_fatal("%s; fix that, and repeat the command to resume", progress->trouble);
	return progress;
}

static void
name_skipped(const Progress *progress, const struct ci_api *ci_api)
{
	int64_t unnamed = progress->skipped - (int64_t)progress->n_skipped_paths;

	for (size_t i = 0; i < progress->n_skipped_paths; i++)
		log_warn("skipped %s: %s", progress->skipped_paths[i], ci_api->refusal_advice);
	if (unnamed > 0)
		log_warn("skipped %" PRId64 " more, which the daemon's log names", unnamed);
}

int
commands_backfill(struct client *client, int argc, char *argv[])
{
	Backfill request = read_arguments(argc, argv);
	const Progress *progress = follow(client, &request, begin(client, &request));
	struct buf out = {0};

	describe(&out, progress);
	buf_puts(&out, "\n");
	client_print(&out);
	buf_free(&out);

	const struct ci_api *ci_api = ci_api_of(progress->system);

	if (ci_api == NULL)
		log_fatal("the daemon is of another version");
	name_skipped(progress, ci_api);
	if (progress->skipped > 0 && progress->skipped >= progress->projects)
		log_fatal("every project was skipped; has api.token %s in %s?",
		    ci_api->needed_access, request.scope);
	if (progress->failed > 0)
		log_error("%s%s", progress->last_error,
		    progress->found > 0 ? "; repeating the command retries what failed" : "");
	else if (progress->projects == 0)
		log_warn(
		    "found no project in %s: none is active, traces.projects excludes them, or the token may not see them (%s)",
		    request.scope, ci_api->hidden_advice);
	else if (progress->found == 0)
		log_warn("found no pipeline since %s; try an earlier --since",
		    text_time(request.since).text);
	return progress->failed > 0;
}
