/* forget: says what is kept of a project, asks, and has the ledger delete it. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/buf.h"
#include "common/log.h"
#include "common/model.h"
#include "common/text.h"
#include "common/url.h"
#include "common/wire.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"
#include "daemon/ctl/scrubbed.h"
#include "proto/forget.pb-c.h"

static Forget
read_arguments(struct arena *arena, int argc, char *argv[], bool *agreed)
{
	static const struct option options[] = {{"server", required_argument, NULL, 's'},
	    {"repo", required_argument, NULL, 'r'}, {"project", required_argument, NULL, 'r'},
	    {"yes", no_argument, NULL, 'y'}, {0}};
	Forget request = FORGET__INIT;
	struct url url;

	for (int option; (option = getopt_long(argc, argv, "y", options, NULL)) != -1;) {
		if (option == 's')
			request.server =
			    url_parse(arena, &url, optarg) ? url.instance : text_lower(optarg);
		else if (option == 'r' && request.path[0] == '\0')
			request.path = optarg;
		else if (option == 'y')
			*agreed = true;
		else
			commands_usage();
	}
	if (optind + (request.path[0] == '\0') != argc)
		commands_usage();
	if (optind < argc)
		request.path = argv[optind];
	if (url_parse(arena, &url, request.path) && url.path[0] == '/') {
		request.server = url.instance;
		request.path = url.path + 1;
	}
	if (strlen(request.path) > MODEL_NAME_MAX || strlen(request.server) > MODEL_NAME_MAX)
		log_fatal("a project's path or server has at most %d bytes", MODEL_NAME_MAX);
	return request;
}

static _Noreturn void
refuse(const Forget *request, const Forgotten *answer)
{
	struct buf servers = {0};

	if (answer->n_servers == 0)
		log_fatal("no history is kept of %s%s%s; \"pipetracectl report\" shows each "
			  "project's latest path",
		    request->path, request->server[0] != '\0' ? " on " : "", request->server);
	for (size_t i = 0; i < answer->n_servers; i++)
		buf_printf(&servers, "%s%s", i > 0 ? ", " : "", answer->servers[i]);
	log_fatal(
	    "%s is on several servers; choose one with --server: %s", request->path, servers.data);
}

static bool
is_known(struct client *client, const Forget *request)
{
	const Forgotten *answer =
	    client_ask(client, CONTROL_FORGET, request, &forgotten__descriptor);

	return answer->n_servers > 0;
}

/*
 * The report writes "host/path" where there are several servers. The text is tried as a path first.
 */
static void
take_host_from_path(struct client *client, Forget *request)
{
	char *slash = strchr(request->path, '/');

	if (slash == NULL || request->server[0] != '\0' || is_known(client, request))
		return;

	Forget split = *request;

	split.server = text_lower(
	    arena_strndup(&client->arena, request->path, (size_t)(slash - request->path)));
	split.path = slash + 1;
	if (is_known(client, &split))
		*request = split;
}

/* Goes through all the steps, and adds them up. */
static Forgotten
walk(struct client *client, Forget *request)
{
	Forgotten sum = FORGOTTEN__INIT;
	const Forgotten *step;

	request->after = 0;
	do {
		step = client_ask(client, CONTROL_FORGET, request, &forgotten__descriptor);
		/* A ledger that restarts may have done the last step without replying. */
		if (step->n_servers != 1 && !request->deletes)
			refuse(request, step);
		request->server = step->n_servers == 1 ? step->servers[0] : request->server;
		request->after = step->after;
		request->notices_after = step->notices_after;
		sum.pipelines += step->pipelines;
		sum.attempts += step->attempts;
		sum.waiting += step->waiting;
		sum.series += step->series;
	} while (step->more);
	return sum;
}

static bool
agrees(void)
{
	char line[16] = "";

	fputs("Delete all this? [y/N] ", stderr);
	if (fgets(line, sizeof(line), stdin) == NULL)
		fputs("\n", stderr);
	line[strcspn(line, "\r\n")] = '\0';
	return strcasecmp(line, "y") == 0 || strcasecmp(line, "yes") == 0;
}

int
commands_forget(struct client *client, int argc, char *argv[])
{
	bool agreed = false;
	Forget request = read_arguments(&client->arena, argc, argv, &agreed);
	struct buf out = {0};

	take_host_from_path(client, &request);

	Forgotten kept = walk(client, &request);

	client_line(&out,
	    "%s on %s has %" PRId64 " pipeline%s, %" PRId64
	    " job attempt%s with their steps, and %" PRId64 " metric series.",
	    request.path, request.server, kept.pipelines, text_plural(kept.pipelines),
	    kept.attempts, text_plural(kept.attempts), kept.series);
	if (kept.waiting > 0)
		client_line(&out,
		    "%" PRId64 " of the attempts wait for their pipeline to stop, and will be "
		    "missing from its trace.",
		    kept.waiting);
	client_line(&out,
	    "Spans that await delivery are still sent, and notices are not. The project's next "
	    "webhook begins a new history.");
	client_print(&out);
	buf_free(&out);
	if (!agreed && !agrees()) {
		log_error("nothing was deleted; --yes skips the question");
		return 1;
	}
	request.deletes = true;
	walk(client, &request);
	scrubbed_await(client);
	return puts("Deleted.") < 0;
}
