#include "worker/submit/submit.h"

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/role.h"
#include "common/text.h"
#include "common/wire.h"
#include "worker/trace/update.h"

#define DEADLINE_MS 8000 /* GitLab waits ten seconds */
#define HANDLERS_MAX 12
#define LOSSES_MAX 2 /* stale commits, after which it asks for an exclusive turn */

struct submission {
	TAILQ_ENTRY(submission) entry;
	struct arena arena;
	const Receiver *receiver;
	const Event *event;
	const Event *for_parent; /* goes first */
	Push *push; /* in place of an event */
	TestReport *tests; /* likewise */
	Commit *progress; /* all that its event brings */
	Commit *blind; /* tried once, before any lookup */
	int losses;
	enum update_mode mode;
	uint64_t request; /* of the message that awaits its answer */
	bool committing;
	bool in_doubt; /* a ledger exited before its verdict on a commit */
	enum outcome outcome;
	char reply[320];
	struct event *deadline;
	submit_done *done;
	void *context;
};

static TAILQ_HEAD(, submission) pending = TAILQ_HEAD_INITIALIZER(pending);
static struct role_link ledger;
static struct chan *tray; /* daemon/ledger/serve/progress.h describes it */
static const struct submit_events *events;
static uint64_t last_request;
static char trouble[256];

static const Event *
current(const struct submission *s)
{
	return s->for_parent != NULL ? s->for_parent : s->event;
}

static void
look_up(struct submission *s)
{
	if (s->push != NULL) {
		s->push->request = s->request = ++last_request;
		s->committing = true;
		if (ledger.chan != NULL)
			chan_send(ledger.chan, HISTORY_PUSH, s->push);
		return;
	}
	if (s->tests != NULL) {
		s->tests->request = s->request = ++last_request;
		s->committing = true;
		if (ledger.chan != NULL)
			chan_send(ledger.chan, HISTORY_TESTS, s->tests);
		return;
	}
	Commit *commit = s->progress != NULL ? s->progress : s->blind;

	s->blind = NULL;
	if (commit != NULL) {
		commit->request = s->request = ++last_request;
		s->committing = ledger.chan != NULL;
		if (ledger.chan != NULL)
			chan_send(ledger.chan, HISTORY_COMMIT, commit);
		return;
	}
	Lookup lookup = update_lookup(current(s));

	lookup.request = s->request = ++last_request;
	lookup.exclusive = s->losses >= LOSSES_MAX;
	s->committing = false;
	if (ledger.chan != NULL)
		chan_send(ledger.chan, HISTORY_LOOKUP, &lookup);
}

static void
finish(struct submission *s, enum outcome outcome, const char *reply)
{
	TAILQ_REMOVE(&pending, s, entry);
	event_free(s->deadline);
	s->done(s->context, outcome, reply);
	arena_free(&s->arena);
	free(s);
}

static void
advance(struct submission *s)
{
	if (s->for_parent == NULL) {
		finish(s, s->outcome, s->reply);
		return;
	}
	s->for_parent = NULL;
	s->in_doubt = false;
	s->losses = 0;
	look_up(s);
}

static void
fail(struct submission *s, const char *reason)
{
	finish(s, OUTCOME_UNAVAILABLE,
	    arena_printf(&s->arena, "cannot be stored now: %.200s", reason));
}

static void
on_deadline(evutil_socket_t unused, short what, void *arg)
{
	fail(arg, "the ledger does not answer");
}

/* NULL for an answer that came after the deadline. */
static struct submission *
awaiting(uint64_t request)
{
	struct submission *s;

	TAILQ_FOREACH(s, &pending, entry)
		if (s->request == request)
			break;
	return s;
}

static bool
on_known(struct chan *chan, void *message)
{
	const Known *known = message;
	struct submission *s = awaiting(known->request);
	struct arena arena = {0};

	if (s == NULL || s->committing)
		return s == NULL;
	struct update update = update_make(&arena, s->receiver, current(s), known, s->mode);
	/*
	 * If that commit was stored, the event is now a duplicate of itself, and keeps its first
	 * reply.
	 */
	s->in_doubt &= update.outcome == OUTCOME_DUPLICATE;
	if (!s->in_doubt) {
		s->outcome = update.outcome;
		snprintf(s->reply, sizeof(s->reply), "%s", update.reply);
	}
	if (update.needless && s->losses < LOSSES_MAX) {
		advance(s);
	} else if (commit__get_packed_size(update.commit) > WIRE_LARGE) {
		finish(s, OUTCOME_INVALID, "the pipeline's spans would exceed 192 MiB");
	} else {
		update.commit->request = s->request = ++last_request;
		s->committing = true;
		chan_send(chan, HISTORY_COMMIT, update.commit);
	}
	arena_free(&arena);
	return true;
}

static bool
on_verdict(struct chan *chan, void *message)
{
	const Verdict *verdict = message;
	struct submission *s = awaiting(verdict->request);

	if (s == NULL)
		return true;
	s->losses += verdict->code == VERDICT__CODE__STALE;
	if (verdict->code == VERDICT__CODE__SYNCED && s->committing)
		advance(s);
	else if (verdict->code == VERDICT__CODE__STALE)
		look_up(s);
	else if (verdict->code == VERDICT__CODE__LIMITED)
		finish(s, OUTCOME_IGNORED, verdict->reason);
	else if (verdict->code == VERDICT__CODE__FOREIGN)
		finish(s, OUTCOME_FILTERED,
		    arena_printf(
			&s->arena, "%s: %s", outcome_names[OUTCOME_FILTERED], verdict->reason));
	else
		fail(s, verdict->reason);
	return true;
}

static bool
on_health(struct chan *chan, void *message)
{
	snprintf(trouble, sizeof(trouble), "%s", ((const Health *)message)->trouble);
	events->linked();
	return true;
}

static void
on_tray_closed(struct chan *chan)
{
	tray = NULL;
}

static bool
on_tray(struct chan *chan, void *message)
{
	static const struct chan_handler nothing[] = {{0}};
	static const struct chan_spec spec = {"ledger", nothing, false, on_tray_closed};
	int fd = chan_take_fd(chan);

	chan_close(tray);
	tray = fd >= 0 ? chan_open(role_loop, fd, &spec, NULL) : NULL;
	return true;
}

/* False if it must go the usual way. It is in the tray before the event is answered. */
static bool
leave_in_tray(const Commit *commit)
{
	if (tray == NULL || commit->parent_id[0] != '\0' || !chan_flush(tray))
		return false;
	chan_send(tray, HISTORY_COMMIT, commit);
	return chan_flush(tray);
}

static void
on_up(void)
{
	struct submission *s;

	TAILQ_FOREACH(s, &pending, entry) {
		s->in_doubt |= s->committing;
		look_up(s);
	}
}

void
submit_setup(const struct submit_events *given)
{
	static struct chan_handler handlers[HANDLERS_MAX] = {
	    {HISTORY_KNOWN, &known__descriptor, WIRE_LARGE, on_known},
	    {HISTORY_VERDICT, &verdict__descriptor, WIRE_SMALL, on_verdict},
	    {HISTORY_HEALTH, &health__descriptor, WIRE_SMALL, on_health},
	    {HISTORY_TRAY, NULL, 0, on_tray},
	};

	events = given;
	for (size_t i = 0; given->extra[i].type != 0 && i + 5 < HANDLERS_MAX; i++)
		handlers[4 + i] = given->extra[i];
	ledger = (struct role_link){ROLE_LEDGER, handlers, true, on_up, given->lost};
	role_link(&ledger);
}

static struct submission *
begin(struct arena *arena, submit_done *done, void *context)
{
	struct submission *s = base_calloc(1, sizeof(*s));

	*s = (struct submission){.arena = *arena,
	    .done = done,
	    .context = context,
	    .deadline = evtimer_new(role_loop, on_deadline, s)};
	*arena = (struct arena){0};
	TAILQ_INSERT_TAIL(&pending, s, entry);
	base_arm(s->deadline, DEADLINE_MS);
	return s;
}

void
submit_push(struct arena *arena, Push *push, submit_done *done, void *context)
{
	struct submission *s = begin(arena, done, context);

	s->push = push;
	s->outcome = OUTCOME_STORED;
	snprintf(s->reply, sizeof(s->reply), "stored: %zu name%s for job %s", push->n_steps,
	    text_plural((int64_t)push->n_steps), push->job_id);
	look_up(s);
}

void
submit_tests(
    struct arena *arena, TestReport *tests, const char *reply, submit_done *done, void *context)
{
	struct submission *s = begin(arena, done, context);

	s->tests = tests;
	s->outcome = OUTCOME_STORED;
	snprintf(s->reply, sizeof(s->reply), "%s", reply);
	look_up(s);
}

void
submit_event(struct arena *arena, const Receiver *receiver, const Event *event,
    enum update_mode mode, submit_done *done, void *context)
{
	struct submission *s = begin(arena, done, context);
	const char *filtered = update_filter(&s->arena, receiver, event);

	if (filtered != NULL) {
		const Commit *commit = update_give_up(&s->arena, receiver, event);

		if (commit != NULL && ledger.chan != NULL)
			chan_send(ledger.chan, HISTORY_COMMIT, commit);
		finish(s, OUTCOME_FILTERED, filtered);
		return;
	}
	struct update first = update_progress(&s->arena, receiver, event);

	if ((s->progress = first.commit) != NULL && leave_in_tray(s->progress)) {
		finish(s, first.outcome, first.reply);
		return;
	}
	s->receiver = receiver;
	s->event = event;
	s->mode = mode;
	s->for_parent = update_for_parent(&s->arena, event);
	if (s->progress == NULL && s->for_parent == NULL && mode == UPDATE_LIVE)
		s->blind = (first = update_blind(&s->arena, receiver, event)).commit;
	if (first.commit != NULL) {
		s->outcome = first.outcome;
		snprintf(s->reply, sizeof(s->reply), "%s", first.reply);
	}
	look_up(s);
}

const char *
submit_trouble(void)
{
	if (ledger.chan == NULL && role_patience(&ledger) == 0)
		return "the ledger is not running";
	return trouble[0] != '\0' ? trouble : NULL;
}

struct chan *
submit_channel(void)
{
	return ledger.chan;
}
