/* notify --test: has the exporter post a sample to each destination, and shows the answers. */

#include <event2/event.h>
#include <inttypes.h>
#include <string.h>

#include "common/cause.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/text.h"
#include "common/view/notice.h"
#include "common/wire.h"
#include "daemon/ctl/commands.h"

#define SILENCE_MAX_MS 310000 /* beyond the longest timeout that a destination may have */

struct trial {
	size_t awaited;
	bool failed;
};

static Notice *
make_sample(struct arena *arena)
{
	Notice *notice = arena_message(arena, &notice__descriptor);
	Finding *finding = notice->finding = arena_message(arena, &finding__descriptor);

	notice->time = base_wall_ms();
	notice->id = arena_printf(arena, "sample-%" PRId64, notice->time);
	notice->sample = true;
	finding->id = "sample";
	finding->cause = CAUSE_SLOWER;
	finding->server = "ci.example.com";
	finding->repo = "example/shop";
	finding->branch = "main";
	finding->job = "test";
	ARENA_PUSH(arena, finding->jobs, finding->n_jobs, finding->job);
	finding->worse = finding->ongoing = true;
	finding->before = 240;
	finding->after = 420;
	finding->runs = finding->pipelines = 12;
	finding->wait = finding->runner_seconds = finding->lost = 12 * 180;
	finding->start = finding->time = notice->time - MS_PER_DAY;
	finding->end = notice->time;
	finding->text = "`test` went from 4m 00s to 7m 00s.";
	finding->advice = "Nothing: this destination works.";
	return notice;
}

static bool
on_sampled(struct chan *chan, void *message)
{
	const Sampled *sampled = message;
	struct trial *trial = chan_owner(chan);
	struct buf out = {0};

	client_line(&out, "%s: %s: %s", sampled->queue, sampled->delivered ? "delivered" : "FAILED",
	    sampled->outcome);
	if (sampled->reply[0] != '\0')
		client_line(&out, "  it answered: %s", sampled->reply);
	client_print(&out);
	buf_free(&out);
	trial->failed |= !sampled->delivered;
	return trial->awaited-- > 0;
}

static void
on_closed(struct chan *chan)
{
	if (((const struct trial *)chan_owner(chan))->awaited > 0)
		log_fatal("the exporter ended before all had answered; try again");
}

static void
on_silence(evutil_socket_t unused, short what, void *arg)
{
	log_fatal("the exporter does not respond");
}

static int
reach_exporter(struct client *client)
{
	int64_t began = base_steady_ms();

	do
		client_ask(client, CONTROL_EXPORTER, NULL, NULL);
	while (client->fd < 0 && client_bides(began));
	if (client->fd < 0)
		log_fatal("the exporter is not running; the daemon's log says why");
	return client->fd;
}

int
commands_notify(struct client *client, int argc, char *argv[])
{
	static const struct chan_handler handlers[] = {
	    {SAMPLE_POST, &sampled__descriptor, WIRE_SMALL, on_sampled}, {0}};
	static const struct chan_spec spec = {"exporter", handlers, false, on_closed};
	static const Config no_pages = CONFIG__INIT;
	static struct trial trial;
	static struct chan *exporter;
	static struct event *silence;

	if (argc != 2 || strcmp(argv[1], "--test") != 0)
		commands_usage();

	const Status *status = client_ask(client, CONTROL_STATUS, NULL, &status__descriptor);
	const Notice *sample = make_sample(&client->arena);

	if (status->n_destinations == 0)
		log_fatal("the daemon has no destination for notices; add notify.slack or "
			  "notify.webhook to its configuration, and reload");
	exporter = chan_open(client->loop, reach_exporter(client), &spec, &trial);
	for (; trial.awaited < status->n_destinations; trial.awaited++) {
		Letter letter = LETTER__INIT;
		Exporter to = EXPORTER__INIT;

		letter.queue = status->destinations[trial.awaited]->name;
		to.type = text_after(letter.queue, "notify.slack") != NULL
		    ? EXPORTER__TYPE__SLACK
		    : EXPORTER__TYPE__WEBHOOK;
		letter.body = notice_render(&client->arena, &no_pages, &to, sample);
		chan_send(exporter, SAMPLE_POST, &letter);
	}
	base_arm(silence = evtimer_new(client->loop, on_silence, NULL), SILENCE_MAX_MS);
	while (trial.awaited > 0)
		event_base_loop(client->loop, EVLOOP_ONCE);
	event_free(silence);
	return trial.failed;
}
