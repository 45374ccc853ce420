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

static void
show(const Progress *progress, bool redraws)
{
	struct buf line = {0};

	describe(&line, progress);
	if (progress->trouble[0] != '\0') {
		buf_puts(&line, redraws ? "; waiting" : "; waiting: ");
		text_visible(&line, redraws ? "" : progress->trouble);
	}
	fprintf(stderr, redraws ? "%s\033[K\r" : "%s\n", line.data);
	buf_free(&line);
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
	const Progress *progress =
	    client_ask(client, CONTROL_BACKFILL, &request, &progress__descriptor);
	int64_t before = progress->found + progress->loaded + progress->logs,
		shown = base_steady_ms();
	bool redraws = isatty(STDERR_FILENO);
	struct buf out = {0};

	log_info("%s %s since %s; interrupt at any time, and repeat the command to resume",
	    progress->resumed ? "resuming" : "loading", request.scope,
	    text_time(request.since).text);
	while (!progress->finished) {
		bool moved = progress->found + progress->loaded + progress->logs > before;
		if (progress->stalls >= (moved ? STALLS_LATER : STALLS_AT_FIRST))
			log_fatal(
			    "%s; fix that, and repeat the command to resume", progress->trouble);
		if (redraws || base_steady_ms() - shown >= LINE_EVERY_MS) {
			show(progress, redraws);
			shown = base_steady_ms();
		}
		nanosleep(&(struct timespec){.tv_nsec = POLL_MS * NS_PER_MS}, NULL);
		progress = client_ask(client, CONTROL_BACKFILL, &request, &progress__descriptor);
	}
	if (redraws)
		fputs("\033[K", stderr);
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
		log_error("%s; repeating the command retries what failed", progress->last_error);
	return progress->failed > 0;
}
