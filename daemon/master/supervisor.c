/*
 * In a reload, each keeper reads a trial configuration; a new signer and new workers start beside
 * the old; once they serve, the old ones drain and the other roles restart. Until that last step,
 * any failure leaves everything as it was.
 *
 * The exporter and the analysts start with each configuration, to prove that they can. Then they
 * run only while they have work.
 */
#include "daemon/master/supervisor.h"

#include <event2/event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/log.h"
#include "common/os.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/master/child.h"
#include "daemon/master/crashes.h"
#include "daemon/master/expiry.h"
#include "daemon/master/keeper.h"
#include "daemon/master/listener.h"
#include "daemon/master/reload.h"
#include "proto/wire.pb-c.h"

#define TRIAL_MS 20000
#define DISPENSE_MS 2000 /* how long a start waits for a dispensable role */
#define STEADY_MS 1000 /* a child that lived this long is replaced at once */
#define BACKOFF_FIRST_MS 25
#define BACKOFF_CRASHING_MS 1000
#define BACKOFF_UNREADY_MS 10000
#define DRAINING_MAX 64 /* a reload waits while more old processes than this remain */

/* Roles that stop in an earlier wave need those of later waves to finish their work. */
static const struct {
	bool overlaps; /* old and new run side by side in a reload */
	int wave;
	bool dispensable; /* the daemon starts without it, if it must */
} traits[ROLE_COUNT] = {

    [ROLE_WORKER] = {true, 0},
    [ROLE_PARSER] = {false, 0},
    [ROLE_ANALYST] = {false, 0, true},
    [ROLE_LIVE_ANALYST] = {false, 0, true},
    [ROLE_METRICS] = {false, 1},
    [ROLE_WEB] = {false, 0},
    [ROLE_FETCHER] = {false, 1},
    [ROLE_MINTER] = {false, 2},
    [ROLE_SIGNER] = {true, 2},
    [ROLE_EXPORTER] = {false, 2},
    [ROLE_LEDGER] = {false, 3},
};

struct generation {
	unsigned number;
	const Config *config;
	struct arena arena;
};

static enum { STARTING, SERVING, CONFIGURING, TRYING, ENDING } phase;
static struct supervisor_plan plan;
static struct event_base *loop;
static struct event *wakeup, *trial_deadline;
static struct generation current, trial;
static enum role configuring;
static unsigned unchanged_roles;
static bool reload_wanted;
static int64_t dispense_at, end_by;
static int exit_status;
static unsigned proven[ROLE_COUNT]; /* the last generation in which a role got ready */
static bool owes_flush; /* the daemon is ending, and has yet to start an exporter for that */
static struct {
	int64_t delay, not_before;
} backoff[ROLE_COUNT];

static bool
uses_tls(const Config *config)
{
	for (size_t i = 0; i < config->n_listeners; i++)
		if (config->listeners[i]->tls)
			return true;
	for (size_t i = 0; i < config->n_role_listeners; i++)
		if (config->role_listeners[i]->tls)
			return true;
	return false;
}

static bool
rests(enum role role, const struct generation *generation)
{
	const Config *config = generation->config;

	/* Pages keep channels to both analysts, and scrapes to one. */
	if (((ROLE_ANALYSTS & ROLE_BIT(role)) && role_listener(config, ROLE_WEB) != NULL) ||
	    (role == ROLE_LIVE_ANALYST && config->counts_metrics))
		return false;
	return child_may_rest(role) && proven[role] == generation->number;
}

int
supervisor_wanted(enum role role, const Config *config)
{
	const int counts[ROLE_COUNT] = {
	    [ROLE_LEDGER] = 1,
	    [ROLE_ANALYST] = 1,
	    [ROLE_LIVE_ANALYST] = 1,
	    [ROLE_SIGNER] = uses_tls(config) || config->uses_app,
	    [ROLE_MINTER] = config->uses_app,
	    [ROLE_WORKER] = (int)config->workers,
	    [ROLE_EXPORTER] = 1,
	    [ROLE_PARSER] = config->takes_steps || config->uses_api || config->comments,
	    [ROLE_FETCHER] = config->uses_api || config->comments,
	    [ROLE_METRICS] = config->counts_metrics,
	    [ROLE_WEB] = role_listener(config, ROLE_WEB) != NULL,
	};

	return counts[role];
}

static void
notify(const char *state)
{
	if (plan.notify_fd >= 0)
		base_write_all(plan.notify_fd, state, strlen(state));
}

/* Starts the processes of one role that a generation lacks. True if all of them are ready. */
static bool
staff(enum role role, const struct generation *generation)
{
	int present = 0, ready = 0, needed = supervisor_wanted(role, generation->config);
	int64_t wait = backoff[role].not_before - base_steady_ms();

	CHILD_FOREACH(child) {
		bool own = child->generation == generation->number && !child->stopping;

		if (child->role != role)
			continue;
		if (own && child->ready)
			proven[role] = generation->number;
		if (own && child->ready && rests(role, generation))
			child_stop(child, false, generation->config->shutdown_timeout + 1000);
		/* A role that does not overlap waits for its predecessor to exit. */
		present += own || !traits[role].overlaps;
		ready += own && child->ready;
	}
	if (rests(role, generation))
		return present == 0;
	if (present < needed && wait > 0 && generation == &current)
		base_arm(wakeup, LESSER(wait, BACKOFF_FIRST_MS));
	else
		for (; present < needed; present++)
			child_spawn(role, generation->number, generation == &trial);
	return ready >= needed;
}

/*
 * A signer must outlive its workers, and a ledger must wait for the exporter's last
 * acknowledgement.
 */
static bool
is_needed(const struct child *old)
{
	CHILD_FOREACH(child) {
		if (old->role == ROLE_SIGNER && child_may_ask(child->role, ROLE_SIGNER) &&
		    child->generation == old->generation)
			return true;
		if (old->role == ROLE_LEDGER && child->role == ROLE_EXPORTER &&
		    child->generation != current.number)
			return true;
	}
	return false;
}

/* Stops the processes of past generations, and returns how many remain. */
static int
retire(void)
{
	int remaining = 0;

	CHILD_FOREACH(child) {
		if (child->generation == current.number ||
		    (phase == TRYING && child->generation == trial.number))
			continue;
		remaining++;
		if (!is_needed(child))
			child_stop(child, false, current.config->shutdown_timeout + 1000);
	}
	return remaining;
}

static void
apply_log_settings(void)
{
	log_setup(
	    "master", current.config->log_level, current.config->log_json ? LOG_JSON : LOG_TEXT);
	child_use_syslog(current.config->log_syslog);
}

static void
finish_reload(const char *failure)
{
	for (enum role role = 0; role < ROLE_COUNT; role++)
		child_order(role, KEEPER_SETTLE, failure == NULL);
	event_del(trial_deadline);
	arena_free(failure != NULL ? &trial.arena : &current.arena);
	phase = SERVING;
	base_arm(wakeup, 0);
	child_note_reload(failure);
	reload_decided(failure);
	if (failure != NULL) {
		log_error("reload failed, so the old configuration stays: %s", failure);
		return;
	}
	CHILD_FOREACH(child)
		if (child->generation == current.number &&
		    (unchanged_roles & ROLE_BIT(child->role)))
			child->generation = trial.number;
	current = trial;
	trial.arena = (struct arena){0};
	apply_log_settings();
	log_info("reloaded");
}

static struct child *
find(enum role role)
{
	CHILD_FOREACH(child)
		if (child->role == role)
			return child;
	return NULL;
}

/* An exporter that has only just started can flush only once it has connected to the ledger. */
static bool
awaits_ledger(const struct child *child)
{
	const struct child *ledger = find(ROLE_LEDGER);

	return child->role == ROLE_EXPORTER && (!child->ready || child->wants != 0) &&
	    ledger != NULL && !ledger->stopping && base_steady_ms() < end_by;
}

static void
wind_down(void)
{
	int first = INT32_MAX;

	if (owes_flush && find(ROLE_EXPORTER) == NULL) {
		owes_flush = false;
		child_spawn(ROLE_EXPORTER, current.number, false);
	}
	CHILD_FOREACH(child)
		first = LESSER(first, traits[child->role].wave);
	if (first == INT32_MAX) {
		log_info("stopped");
		/* The keepers hold the ports and the state directory: outlive them. */
		for (size_t role = 0; role < ROLE_COUNT; role++)
			close(plan.keepers[role]);
		while (wait(NULL) > 0)
			continue;
		_exit(exit_status);
	}
	/* Each wave gets a little time, even if earlier waves used up the deadline. */
	CHILD_FOREACH(child) {
		if (awaits_ledger(child))
			base_arm(wakeup, BACKOFF_FIRST_MS);
		else if (traits[child->role].wave == first)
			child_stop(child, true, GREATER(end_by - base_steady_ms(), 0) + 1000);
	}
}

/* Moves the processes one step towards what the phase asks for. */
static void
reconcile(void)
{
	bool serving = true, trial_serving = true;

	if (phase == ENDING) {
		wind_down();
		return;
	}
	int draining = retire();
	for (enum role role = ROLE_MASTER + 1; role < ROLE_COUNT; role++) {
		serving &= staff(role, &current) ||
		    (traits[role].dispensable && base_steady_ms() >= dispense_at);
		if (phase == TRYING && traits[role].overlaps)
			trial_serving &= staff(role, &trial);
	}
	if (serving)
		reload_settled();
	if (phase == STARTING && serving) {
		phase = SERVING;
		listener_announce();
		notify("READY=1");
	}
	if (phase == STARTING)
		base_arm(wakeup, BACKOFF_FIRST_MS);
	if (phase == TRYING && trial_serving) {
		finish_reload(NULL);
	} else if (phase == SERVING && reload_wanted && draining <= DRAINING_MAX) {
		reload_wanted = false;
		reload_begun();
		phase = CONFIGURING;
		trial.number = GREATER(trial.number, current.number) + 1;
		unchanged_roles = 0;
		configuring = ROLE_MASTER;
		child_order(configuring, KEEPER_CONFIGURE, 0);
	}
}

static void
begin_ending(int status)
{
	const struct child *exporter = find(ROLE_EXPORTER);

	if (phase == ENDING)
		return;
	/*
	 * Whether the shutdown produces a last record is known only when the workers have exited.
	 */
	owes_flush = phase != STARTING && (exporter == NULL || exporter->stopping);
	phase = ENDING;
	exit_status = status;
	end_by = base_steady_ms() + current.config->shutdown_timeout;
	notify("STOPPING=1");
}

/* These were used while the daemon was still root. */
static const char *
needs_restart(const Config *old, const Config *new)
{
	if (strcmp(old->state_dir, new->state_dir) != 0)
		return "a new daemon.state_dir needs a restart";
	if (strcmp(old->user, new->user) != 0)
		return "a new daemon.user needs a restart";
	return listener_objection(old, new);
}

static void
on_configured(enum role role, const struct keeper_message *news, int fd)
{
	char text[sizeof(news->text)], *rest = memcpy(text, news->text, sizeof(text));
	const char *last = "", *failure = NULL;

	if (phase != CONFIGURING || role != configuring)
		return;
	/* Warnings come first, and a refusal's reason last. */
	for (const char *line; (line = strsep(&rest, "\n")) != NULL && line[0] != '\0'; last = line)
		if (last[0] != '\0')
			log_warn("%s", last);
	if (news->value == KEEPER_REFUSED)
		failure = last[0] != '\0' ? last : "pipetrace-config could not run";
	else if (last[0] != '\0')
		log_warn("%s", last);
	if (failure == NULL && role == ROLE_MASTER) {
		trial.config = role_read_config(&trial.arena, fd);
		failure = trial.config ? needs_restart(current.config, trial.config)
				       : "unreadable result";
	}
	if (news->value == KEEPER_UNCHANGED)
		unchanged_roles |= ROLE_BIT(role);

	if (failure != NULL) {
		finish_reload(failure);
	} else if (++configuring < ROLE_COUNT) {
		child_order(configuring, KEEPER_CONFIGURE, 0);
	} else {
		phase = TRYING;
		base_arm(trial_deadline, TRIAL_MS);
		reconcile();
	}
}

static void
on_ready(struct child *child)
{
	expiry_watch(loop);
	reconcile();
}

/* Status 0 is a child that asks for a fresh start. */
static void
report_death(const struct child *child, int status)
{
	int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	bool evicted = child->evicted && signal_number == SIGKILL;
	char how[128];

	if (!evicted && signal_number != SIGSYS && (child->stopping || status == 0))
		return;
	if (evicted)
		snprintf(how, sizeof(how), "was killed because it blocked the ledger");
	else if (signal_number != 0)
		snprintf(how, sizeof(how), "died of signal %d%s", signal_number,
		    signal_number == SIGSYS ? ", for a system call outside its sandbox" : "");
	else
		snprintf(how, sizeof(how), "died with status %d", WEXITSTATUS(status));
	log_at(evicted ? LOG_LEVEL_WARN : LOG_LEVEL_ERROR, "%s %ld %s", role_names[child->role],
	    (long)child->pid, how);
	crashes_note(child->role, child->fatal_error != NULL ? child->fatal_error : how);
}

static void
on_exited(const struct child *child, int status)
{
	int64_t now = base_steady_ms(), *delay = &backoff[child->role].delay;
	const char *cause = child->fatal_error != NULL ? child->fatal_error : "the log says why";

	report_death(child, status);
	if (!child->stopping && !child->ready && child->generation == current.number &&
	    !traits[child->role].dispensable)
		reload_fell_short(role_names[child->role], cause);
	if (child->stopping) {
		/* expected */
	} else if (phase == STARTING && status != 0 && !traits[child->role].dispensable) {
		begin_ending(1);
	} else if (phase == TRYING && child->generation == trial.number) {
		char failure[1024];

		snprintf(failure, sizeof(failure), "a new process did not start: %s", cause);
		finish_reload(failure);
	} else if (child->ready && now - child->started >= STEADY_MS) {
		*delay = 0;
	} else {
		*delay = LESSER(GREATER(2 * *delay, BACKOFF_FIRST_MS),
		    child->ready ? BACKOFF_CRASHING_MS : BACKOFF_UNREADY_MS);
		backoff[child->role].not_before = now + *delay;
	}
	reconcile();
}

static void
on_wakeup(evutil_socket_t unused, short what, void *arg)
{
	reconcile();
}

static void
on_trial_deadline(evutil_socket_t unused, short what, void *arg)
{
	if (phase == TRYING)
		finish_reload("the new processes did not get ready in time");
}

static void
want_reload(void)
{
	reload_wanted = true;
	base_arm(wakeup, 0);
}

static void
on_signal(evutil_socket_t number, short what, void *arg)
{
	if (number == SIGHUP)
		reload_wanted = true;
	else
		begin_ending(0);
	reconcile();
}

void
supervisor_setup(const struct supervisor_plan *given)
{
	static const struct child_events events = {on_ready, on_exited, reconcile, on_configured};
	static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
	sigset_t none;

	plan = *given;
	dispense_at = base_steady_ms() + DISPENSE_MS;
	current = (struct generation){.number = 1, .config = plan.config};
	if ((loop = event_base_new()) == NULL)
		log_fatal("cannot make an event loop");
	wakeup = evtimer_new(loop, on_wakeup, NULL);
	trial_deadline = evtimer_new(loop, on_trial_deadline, NULL);
	for (size_t i = 0; i < COUNT(signals); i++)
		event_add(evsignal_new(loop, signals[i], on_signal, NULL), NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	reload_setup(loop, want_reload);
	child_setup(loop, plan.keepers, &events);
	apply_log_settings();
}

void
supervisor_run(void)
{
	os_trim_heap();
	reconcile();
	event_base_dispatch(loop);
	log_fatal("the event loop failed");
}
