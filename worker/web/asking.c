#include "worker/web/asking.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/role.h"
#include "common/wire.h"

#define LINES 8
#define QUESTIONS_MAX 32 /* open or waiting */
#define TRIES_MAX 2
#define PATIENCE_MS 30000

struct question {
	TAILQ_ENTRY(question) entry; /* among the waiting, unless it has a line */
	struct analyst *analyst;
	struct line *line;
	struct chan_handler answer;
	const void *request;
	asking_done *done;
	void *context;
	struct event *deadline;
	int tries; /* that an analyst started on, and exited during */
};

struct line {
	struct analyst *analyst;
	struct chan *chan;
	struct chan_handler handlers[4]; /* the third is the open question's */
	struct chan_spec spec;
	struct question *question;
	bool taken_up; /* an idle line may lead to an analyst that has already exited */
};

static struct analyst {
	TAILQ_HEAD(, question) waiting;
	struct line lines[LINES];
	struct role_link link;
} full, live;
static int n_questions;

/*
 * Sends waiting questions on idle lines (channels), and asks for another line if none is left idle.
 */
static void
dispatch(struct analyst *analyst)
{
	bool idle = false, missing = false;

	for (struct line *line = analyst->lines; line < analyst->lines + LINES; line++) {
		struct question *question = TAILQ_FIRST(&analyst->waiting);

		if (line->chan != NULL && line->question == NULL && question != NULL) {
			TAILQ_REMOVE(&analyst->waiting, question, entry);
			question->line = line;
			line->question = question;
			line->taken_up = false;
			line->handlers[2] = question->answer;
			chan_send(line->chan, question->answer.type, question->request);
		}
		missing |= line->chan == NULL;
		idle |= line->chan != NULL && line->question == NULL;
	}
	if (missing && !idle && !evtimer_pending(analyst->link.retry, NULL))
		role_relink(&analyst->link);
}

static void
finish(struct question *question, const void *answer, const char *why)
{
	if (question->line != NULL)
		question->line->question = NULL;
	else
		TAILQ_REMOVE(&question->analyst->waiting, question, entry);
	event_free(question->deadline);
	n_questions--;
	dispatch(question->analyst);
	question->done(question->context, answer, why);
	free(question);
}

static bool
on_message(struct chan *chan, void *message)
{
	struct line *line = chan_owner(chan);

	if (line->question == NULL)
		return false;
	line->taken_up = true;
	if (chan_type(chan) == CONTROL_ERROR)
		finish(line->question, NULL, ((const LogLine *)message)->text);
	else if (chan_type(chan) != QUESTION_PULSE)
		finish(line->question, message, NULL);
	return true;
}

/* A reload replaces the analyst, so its successor gets the question too. */
static void
on_closed(struct chan *chan)
{
	struct line *line = chan_owner(chan);
	struct question *question = line->question;

	line->chan = NULL;
	if (question != NULL && line->taken_up && ++question->tries == TRIES_MAX) {
		finish(question, NULL, "The analyst ended before it could answer. Ask about less.");
	} else if (question != NULL) {
		line->question = NULL;
		question->line = NULL;
		TAILQ_INSERT_HEAD(&question->analyst->waiting, question, entry);
	}
	dispatch(line->analyst);
}

static bool
is_connected(const struct analyst *analyst)
{
	for (size_t i = 0; i < LINES; i++)
		if (analyst->lines[i].chan != NULL)
			return true;
	return false;
}

/* Long work has no deadline while its analyst runs. Closing the line is what tells the analyst to
 * give up. */
static void
on_deadline(evutil_socket_t unused, short what, void *arg)
{
	struct question *question = arg;

	if (question->analyst == &full && is_connected(&full)) {
		base_arm(question->deadline, PATIENCE_MS);
		return;
	}
	if (question->line != NULL) {
		chan_close(question->line->chan);
		question->line->chan = NULL;
	}
	finish(question, NULL, "The analyst did not answer in time. Try again, or ask about less.");
}

static void
take(struct analyst *analyst, int fd)
{
	for (struct line *line = analyst->lines; line < analyst->lines + LINES; line++) {
		if (line->chan != NULL)
			continue;
		*line = (struct line){analyst,
		    .handlers = {{CONTROL_ERROR, &log_line__descriptor, WIRE_SMALL, on_message},
			{QUESTION_PULSE, NULL, 0, on_message}},
		    .spec = {"analyst", line->handlers, false, on_closed}};
		line->chan = chan_open(role_loop, fd, &line->spec, line);
		dispatch(analyst);
		return;
	}
	close(fd);
}

void
asking_put(uint32_t type, const void *request, const ProtobufCMessageDescriptor *answer,
    asking_done *done, void *context)
{
	if (n_questions == QUESTIONS_MAX) {
		done(context, NULL, "Too many pages are being made at once. Try again soon.");
		return;
	}
	struct question *question = base_calloc(1, sizeof(*question));

	*question =
	    (struct question){.analyst = role_answering(type) == ROLE_ANALYST ? &full : &live,
		.answer = {type, answer, WIRE_LARGE, on_message},
		.request = request,
		.done = done,
		.context = context,
		.deadline = evtimer_new(role_loop, on_deadline, question)};
	base_arm(question->deadline, PATIENCE_MS);
	n_questions++;
	TAILQ_INSERT_TAIL(&question->analyst->waiting, question, entry);
	dispatch(question->analyst);
}

static void
take_full(int fd)
{
	take(&full, fd);
}

static void
take_live(int fd)
{
	take(&live, fd);
}

void
asking_setup(void)
{
	TAILQ_INIT(&full.waiting);
	TAILQ_INIT(&live.waiting);
	full.link = (struct role_link){ROLE_ANALYST, .take = take_full};
	live.link = (struct role_link){ROLE_LIVE_ANALYST, .take = take_live};
	role_link(&full.link);
	role_link(&live.link);
}
