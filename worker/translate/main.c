/*
 * pipetrace-translate FORMAT: the worker behind "pipetracectl translate". With the format
 * "pasted" it reads the ShowInquiry of "pipetracectl show" instead, and writes a packed Pasted.
 *
 * Holds: nothing.
 * Talks to: pipetracectl, which feeds it files on stdin and has the result on stdout.
 * Distrusts: those files.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/log.h"
#include "common/receiver.h"
#include "common/role.h"
#include "common/sandbox.h"
#include "common/text.h"
#include "common/wire.h"
#include "worker/sources/sources.h"
#include "worker/translate/memory.h"
#include "worker/translate/otlp_json.h"

static struct memory memory;
static Config *config;
static const char *format;
static int status;

static bool
on_file(struct chan *chan, void *message)
{
	const File *file = message;
	struct arena arena = {0};
	size_t before = memory.n_records;
	struct buf body = {0};
	const Receiver *receiver;

	buf_add(&body, file->contents.data, file->contents.len);

	struct hook hook = sources_read_saved(&arena, config, true, &body, &receiver);
	const char *reply = hook.event == NULL ? hook.reason
	    : receiver == NULL		       ? "filtered: no receiver's instances has its host"
					       : memory_apply(&memory, receiver, hook.event).reply;

	if (memory.n_records == before)
		log_info("%s: %s", file->name, reply);
	status |= hook.status != 200;
	buf_free(&body);
	arena_free(&arena);
	return true;
}

static bool
on_inquiry(struct chan *chan, void *message)
{
	const ShowInquiry *inquiry = message;
	ProtobufCBinaryData packed = arena_pack(
	    &memory.arena, sources_read_pasted(&memory.arena, inquiry->subject, inquiry->server));

	_exit(base_write_all(STDOUT_FILENO, packed.data, packed.len) ? 0 : 1);
}

static void
on_end(struct chan *chan)
{
	struct buf out = {0};

	if (strcmp(format, "json") == 0)
		otlp_json_write(&out, memory.records, memory.n_records);
	else
		for (size_t i = 0; i < memory.n_records; i++)
			buf_add(&out, memory.records[i]->body.data, memory.records[i]->body.len);
	_exit(base_write_all(STDOUT_FILENO, out.data, out.length) ? status : 1);
}

int
main(int argc, char *argv[])
{
	static const struct chan_handler handlers[] = {
	    {TRANSLATE_FILE, &file__descriptor, WIRE_LARGE, on_file},
	    {QUESTION_SHOW, &show_inquiry__descriptor, WIRE_LARGE, on_inquiry}, {0}};
	static const struct chan_spec spec = {"caller", handlers, false, on_end};
	struct event_base *loop = event_base_new();

	log_setup("pipetracectl", LOG_LEVEL_INFO, LOG_PLAIN);
	if (argc != 2 || loop == NULL ||
	    (config = role_read_config(&memory.arena, ROLE_FD_MASTER)) == NULL)
		log_fatal("this program is started by pipetracectl translate");
	format = argv[1];
	/* The format replaces the configured exporters. */
	for (size_t i = 0; i < config->n_receivers; i++) {
		config->receivers[i]->prints_waterfalls = strcmp(format, "tree") == 0;
		config->receivers[i]->sends_spans = !config->receivers[i]->prints_waterfalls;
	}
	tzset();
	text_load_widths();
	sandbox_enter("translate", config->allow_unconfined);

	chan_open(loop, STDIN_FILENO, &spec, NULL);
	event_base_dispatch(loop);
	return 1;
}
