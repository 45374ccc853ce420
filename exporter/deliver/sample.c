#include "exporter/deliver/sample.h"

#include <string.h>

#include "common/destination.h"
#include "common/role.h"
#include "common/text.h"
#include "common/wire.h"
#include "exporter/deliver/post.h"
#include "proto/notice.pb-c.h"

#define SHOWN_MAX 200 /* bytes of a reply */
#define TELLING 6 /* this many bytes in a row reveal part of a secret */
#define SLACK_PATH "/services"

struct sampler {
	struct post post;
	struct chan *guest; /* the client that awaits the answer, unless it has left */
};

static struct sampler *samplers;
static size_t n_samplers;

/*
 * Replaces with stars in `shown` each piece of `secret` that the reply holds, however it was cut or
 * quoted.
 */
static void
mask(char *shown, const struct buf *reply, const char *secret)
{
	size_t length = strlen(secret), piece = LESSER(length, TELLING);

	for (size_t at = 0; piece > 1 && at < SHOWN_MAX && at + piece <= reply->length; at++)
		if (memmem(secret, length, reply->data + at, piece) != NULL)
			memset(shown + at, '*', LESSER(piece, SHOWN_MAX - at));
}

/* Slack's URLs have a word in common with its errors, such as no_service. */
static void
mask_url(struct arena *arena, char *shown, const struct buf *reply, const char *url)
{
	const char *word = strstr(url, SLACK_PATH "/");

	if (word != NULL)
		mask(shown, reply, arena_printf(arena, "%.*s", (int)(word - url), url));
	mask(shown, reply, word != NULL ? word + strlen(SLACK_PATH) : url);
}

/* Mattermost's errors name the hook, and many servers' 404 pages name the path. */
static char *
start_of_reply(struct arena *arena, const struct post *post)
{
	const Exporter *destination = post->exporter;
	size_t length = LESSER(post->reply.length, SHOWN_MAX);
	char shown[SHOWN_MAX];

	memcpy(shown, buf_text(&post->reply), length);
	mask_url(arena, shown, &post->reply, destination->endpoint);
	mask(shown, &post->reply, destination->proxy_url);
	for (size_t i = 0; i < destination->n_headers; i++)
		mask(shown, &post->reply, destination->headers[i]->value);
	while (length > 0 && (shown[length - 1] == '\n' || shown[length - 1] == '\r'))
		length--;
	return text_clean(arena, shown, length, SHOWN_MAX);
}

static void
on_answer(void *owner, const struct answer *answer)
{
	struct sampler *sampler = owner;
	struct arena arena = {0};
	Sampled sampled = SAMPLED__INIT;

	sampled.queue = sampler->post.exporter->name;
	sampled.delivered = answer->kind == ANSWER_DELIVERED;
	sampled.outcome = sampled.delivered ? arena_printf(&arena, "HTTP %ld", answer->status)
					    : (char *)answer->text;
	sampled.reply = start_of_reply(&arena, &sampler->post);
	if (sampler->guest != NULL)
		chan_send(sampler->guest, SAMPLE_POST, &sampled);
	sampler->guest = NULL;
	arena_free(&arena);
}

static bool
on_letter(struct chan *guest, void *message)
{
	const Letter *letter = message;
	struct sampler *sampler = samplers;
	Sampled refusal = SAMPLED__INIT;

	while (sampler < samplers + n_samplers &&
	    strcmp(sampler->post.exporter->name, letter->queue) != 0)
		sampler++;
	if (letter->body.len == 0)
		return false;
	if (sampler < samplers + n_samplers && !sampler->post.transfer.running) {
		sampler->guest = guest;
		post_send(&sampler->post, letter->body.data, letter->body.len);
		return true;
	}
	refusal.queue = letter->queue;
	refusal.outcome = sampler < samplers + n_samplers
	    ? "an earlier test still awaits its answer"
	    : "a reload is under way; try again";
	chan_send(guest, SAMPLE_POST, &refusal);
	return true;
}

static void
on_closed(struct chan *guest)
{
	for (size_t i = 0; i < n_samplers; i++)
		if (samplers[i].guest == guest)
			samplers[i].guest = NULL;
}

bool
sample_on_guest(struct chan *ledger, void *message)
{
	static const struct chan_handler handlers[] = {
	    {SAMPLE_POST, &letter__descriptor, 64 * KIB, on_letter}, {0}};
	static const struct chan_spec spec = {"control client", handlers, false, on_closed};
	int fd = chan_take_fd(ledger);

	role_note_work();
	if (fd >= 0)
		chan_open(role_loop, fd, &spec, NULL);
	return true;
}

bool
sample_is_busy(void)
{
	for (size_t i = 0; i < n_samplers; i++)
		if (samplers[i].post.transfer.running)
			return true;
	return false;
}

void
sample_setup(void)
{
	samplers = base_calloc(role_config->n_exporters, sizeof(*samplers));
	for (size_t i = 0; i < role_config->n_exporters; i++) {
		const Exporter *exporter = role_config->exporters[i];

		if (!destination_is(exporter))
			continue;
		post_init(&samplers[n_samplers].post, exporter, exporter->endpoint, on_answer,
		    &samplers[n_samplers]);
		n_samplers++;
	}
}
