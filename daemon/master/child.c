#include "daemon/master/child.h"

#include <errno.h>
#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/master/crashes.h"
#include "daemon/master/reload.h"
#include "proto/wire.pb-c.h"

#define LISTED_MAX 64 /* more than a configuration can name; a child may lie */
#define KEY_MAX 128
#define WANTS_PER_SECOND 120
#define IDLE_MIN_MS 500 /* or a child could be restarted in a tight loop */
#define RESTING_ROLES (ROLE_BIT(ROLE_EXPORTER) | ROLE_ANALYSTS)

/* Who may ask for a channel to whom. */
static const unsigned may_reach[ROLE_COUNT] = {
    [ROLE_LEDGER] = ROLE_BIT(ROLE_MASTER), /* for pipetracectl, which asks for a reload */
    [ROLE_WORKER] = ROLE_BIT(ROLE_LEDGER) | ROLE_BIT(ROLE_SIGNER),
    [ROLE_ANALYST] = ROLE_BIT(ROLE_LEDGER),
    [ROLE_LIVE_ANALYST] = ROLE_BIT(ROLE_LEDGER),
    [ROLE_EXPORTER] = ROLE_BIT(ROLE_LEDGER),
    [ROLE_METRICS] = ROLE_BIT(ROLE_LEDGER) | ROLE_BIT(ROLE_EXPORTER) | ROLE_BIT(ROLE_SIGNER),
    [ROLE_WEB] = ROLE_ANALYSTS | ROLE_BIT(ROLE_SIGNER),
    [ROLE_PARSER] = ROLE_BIT(ROLE_LEDGER) | ROLE_BIT(ROLE_FETCHER),
    [ROLE_FETCHER] = ROLE_BIT(ROLE_SIGNER) | ROLE_BIT(ROLE_MINTER),
};

struct child child_table[ROLE_PROCESSES_MAX];

static struct event_base *loop;
static const struct child_events *events;
static int keeper_fds[ROLE_COUNT];
static int64_t master_started;
static char *reload_failure;
static int64_t reload_failed_at;
static unsigned on_call; /* roles whose last process was stopped as idle, and did not die */
static unsigned woken; /* roles for which there is work, or recently was */

bool
child_may_rest(enum role role)
{
	return (on_call & ~woken & ROLE_BIT(role)) != 0;
}

bool
child_may_ask(enum role client, enum role server)
{
	return (may_reach[client] & ROLE_BIT(server)) != 0;
}

struct child *
child_next(const struct child *previous)
{
	for (size_t i = previous ? (size_t)(previous - child_table) + 1 : 0; i < COUNT(child_table);
	     i++)
		if (child_table[i].used)
			return &child_table[i];
	return NULL;
}

static void
order(enum role role, struct keeper_message message, int fd)
{
	while (chan_write_fd(keeper_fds[role], &message, sizeof(message), fd) < 0)
		if (errno != EINTR)
			log_fatal("the %s's keeper is gone", role_names[role]);
}

void
child_order(enum role role, enum keeper_verb verb, int32_t value)
{
	order(role, (struct keeper_message){.verb = verb, .value = value}, -1);
}

static void
introduce(struct child *to, const struct child *other, int fd)
{
	Peer peer = PEER__INIT;

	peer.role = other->role;
	peer.id = (uint32_t)(other - child_table);
	chan_send_fd(to->chan, MASTER_PEER, &peer, fd);
}

static void
connect_wanted(void)
{
	CHILD_FOREACH(client) {
		/* A process that may be stopped as idle at once must not be given work first. */
		if ((RESTING_ROLES & ROLE_BIT(client->role)) &&
		    (!client->ready || client->stopping))
			continue;
		CHILD_FOREACH(server) {
			int pair[2];

			if (!(client->wants & ROLE_BIT(server->role)) || client->chan == NULL ||
			    server->chan == NULL || !server->ready || server->stopping)
				continue;
			/* A worker's certificate and a signer's key were read together. */
			if (server->role == ROLE_SIGNER && server->generation != client->generation)
				continue;
			client->wants &= ~ROLE_BIT(server->role);
			chan_pair(pair);
			introduce(server, client, pair[0]);
			introduce(client, server, pair[1]);
		}
	}
}

static bool
is_listed(const Roster *roster, const char *key)
{
	for (size_t i = 0; i < roster->n_certificates; i++)
		if (strcmp(roster->certificates[i]->key, key) == 0)
			return true;
	return false;
}

size_t
child_certificates(const struct child *child)
{
	return child->ready && !child->stopping ? child->said->n_certificates : 0;
}

static void
list_certificates(struct arena *arena, Roster *roster)
{
	CHILD_FOREACH(child) {
		for (size_t i = 0; i < child_certificates(child); i++) {
			Certificate *each = child->said->certificates[i];

			if (roster->n_certificates < LISTED_MAX && strlen(each->key) <= KEY_MAX &&
			    !is_listed(roster, each->key))
				ARENA_PUSH(
				    arena, roster->certificates, roster->n_certificates, each);
		}
	}
}

/* The ledger answers "pipetracectl status", since the master takes no connections. */
static void
tell_roster(void)
{
	struct arena arena = {0};
	Roster roster = ROSTER__INIT;
	int64_t boot = base_wall_ms() - base_steady_ms();
	Process master = {PROTOBUF_C_MESSAGE_INIT(&process__descriptor), "master", getpid(),
	    boot + master_started};

	ARENA_PUSH(&arena, roster.processes, roster.n_processes, &master);
	CHILD_FOREACH(child) {
		Process *process = arena_message(&arena, &process__descriptor);

		process->role = (char *)role_names[child->role];
		process->pid = child->pid;
		process->started = boot + child->started;
		process->leaving = child->stopping;
		ARENA_PUSH(&arena, roster.processes, roster.n_processes, process);
	}
	list_certificates(&arena, &roster);
	crashes_list(&arena, &roster);
	roster.on_call = on_call;
	if (reload_failure != NULL) {
		roster.reload_failure = reload_failure;
		roster.reload_failed_at = reload_failed_at;
	}
	CHILD_FOREACH(child)
		if (child->role == ROLE_LEDGER && child->ready && child->chan != NULL)
			chan_send(child->chan, MASTER_ROSTER, &roster);
	arena_free(&arena);
}

void
child_note_reload(const char *failure)
{
	free(reload_failure);
	reload_failure = failure != NULL ? base_strdup(failure) : NULL;
	reload_failed_at = base_wall_ms();
	tell_roster();
}

static bool
on_ready(struct chan *chan, void *message)
{
	struct child *child = chan_owner(chan);

	if (child->ready)
		return false;
	child->ready = true;
	child->said = arena_clone(&child->arena, message);
	on_call &= ~ROLE_BIT(child->role);
	if (child->said->may_rest)
		on_call |= RESTING_ROLES & ROLE_BIT(child->role);
	tell_roster();
	if (child_may_rest(child->role))
		events->need_changed(); /* first, since this may stop the child */
	connect_wanted();
	events->ready(child);
	return true;
}

static bool
on_wake(struct chan *chan, void *message)
{
	const struct child *asker = chan_owner(chan);
	const Peer *peer = message;

	if (asker->role != ROLE_LEDGER || peer->role >= ROLE_COUNT)
		return false;
	woken |= ROLE_BIT(peer->role);
	events->need_changed();
	return true;
}

static bool
on_idle(struct chan *chan, void *message)
{
	const struct child *child = chan_owner(chan);

	if (base_steady_ms() - child->started < IDLE_MIN_MS)
		return false;
	if (!child->stopping) {
		woken &= ~ROLE_BIT(child->role);
		events->need_changed();
	}
	return true;
}

static bool
on_want(struct chan *chan, void *message)
{
	struct child *child = chan_owner(chan);
	const Peer *peer = message;
	int64_t now = base_steady_ms();

	if (peer->role >= ROLE_COUNT || !(may_reach[child->role] & ROLE_BIT(peer->role)))
		return false;
	/* An honest child pauses between requests; a flood would jam the channel of its peer. */
	if (now - child->wants_since > 1000) {
		child->wants_since = now;
		child->wants_seen = 0;
	}
	if (++child->wants_seen > WANTS_PER_SECOND)
		return false;
	if (peer->role == ROLE_MASTER)
		reload_introduce(chan);
	else
		child->wants |= ROLE_BIT(peer->role);
	connect_wanted();
	return true;
}

static void
order_kill(const struct child *child)
{
	order(
	    child->role, (struct keeper_message){KEEPER_KILL, (uint32_t)(child - child_table)}, -1);
}

static bool
on_evict(struct chan *chan, void *message)
{
	const struct child *asker = chan_owner(chan);
	const Peer *peer = message;

	if (asker->role != ROLE_LEDGER || peer->role >= ROLE_COUNT ||
	    !(ROLE_ANALYSTS & ROLE_BIT(peer->role)))
		return false;
	CHILD_FOREACH(child) {
		if (child->role == peer->role && !child->evicted) {
			child->evicted = true;
			order_kill(child);
		}
	}
	return true;
}

static void
to_syslog(const char *name, long pid, enum log_level level, const char *message)
{
	static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
	char *line = log_line(name, pid, level, message, false);

	syslog(priorities[level], "%s", line);
	free(line);
}

static void
own_to_syslog(enum log_level level, const char *message)
{
	to_syslog("master", getpid(), level, message);
}

void
child_use_syslog(bool on)
{
	openlog("pipetraced", 0, LOG_DAEMON);
	log_divert(on ? own_to_syslog : NULL);
}

static bool
on_log(struct chan *chan, void *message)
{
	const struct child *child = chan_owner(chan);
	const LogLine *line = message;

	if (line->level > LOG_LEVEL_DEBUG)
		return false;
	to_syslog(role_names[child->role], child->pid, line->level, line->text);
	return true;
}

static bool
on_fatal(struct chan *chan, void *message)
{
	struct child *child = chan_owner(chan);

	if (child->fatal_error != NULL)
		return false;
	child->fatal_error = arena_strdup(&child->arena, ((const LogLine *)message)->text);
	return true;
}

static void
on_deadline(evutil_socket_t unused, short what, void *arg)
{
	const struct child *child = arg;

	log_warn("killing %s %ld, which did not finish in time", role_names[child->role],
	    (long)child->pid);
	order_kill(child);
}

static void
on_closed(struct chan *chan)
{
	struct child *child = chan_owner(chan);

	/* It is exiting already, unless it misbehaves. */
	child->chan = NULL;
	base_arm(child->deadline, 1000);
}

void
child_spawn(enum role role, unsigned generation, bool trial)
{
	static const struct chan_handler handlers[] = {
	    {MASTER_READY, &ready__descriptor, 16 * KIB, on_ready},
	    {MASTER_WANT, &peer__descriptor, WIRE_SMALL, on_want},
	    {MASTER_LOG, &log_line__descriptor, WIRE_SMALL, on_log},
	    {MASTER_EVICT, &peer__descriptor, WIRE_SMALL, on_evict},
	    {MASTER_WAKE, &peer__descriptor, WIRE_SMALL, on_wake},
	    {MASTER_FATAL, &log_line__descriptor, 2 * KIB, on_fatal},
	    {MASTER_IDLE, NULL, 0, on_idle},
	    {0},
	};
	static const struct chan_spec spec = {"child", handlers, false, on_closed};
	uint32_t slot = 0;
	int pair[2];

	while (child_table[slot].used)
		if (++slot == COUNT(child_table))
			log_fatal("too many processes");
	struct child *child = &child_table[slot];
	chan_pair(pair);
	*child = (struct child){.used = true,
	    .role = role,
	    .generation = generation,
	    .started = base_steady_ms(),
	    .chan = chan_open(loop, pair[0], &spec, child),
	    .deadline = evtimer_new(loop, on_deadline, child)};
	order(role, (struct keeper_message){KEEPER_SPAWN, slot, trial}, pair[1]);
	close(pair[1]);
}

void
child_stop(struct child *child, bool flush, int64_t deadline_ms)
{
	Stop stop = STOP__INIT;

	if (child->stopping)
		return;
	child->stopping = true;
	stop.flush = flush;
	if (ROLE_ANALYSTS & ROLE_BIT(child->role)) {
		/* It has nothing to finish, and reads no messages while it works. */
		order_kill(child);
	} else if (child->chan != NULL) {
		chan_send(child->chan, MASTER_STOP, &stop);
		base_arm(child->deadline, deadline_ms);
	}
}

static void
on_keeper(evutil_socket_t sock, short what, void *arg)
{
	enum role role = (enum role)((int *)arg - keeper_fds);
	struct keeper_message news;
	int fd;

	if (chan_read_fd(sock, &news, sizeof(news), &fd) != sizeof(news) ||
	    news.child >= COUNT(child_table))
		log_fatal("the %s's keeper is gone, and only a new start can replace it",
		    role_names[role]);
	news.text[sizeof(news.text) - 1] = '\0';

	struct child *child = &child_table[news.child];
	bool its_own = child->used && child->role == role;
	if (news.verb == KEEPER_CONFIGURED) {
		events->configured(role, &news, fd);
	} else if (news.verb == KEEPER_STARTED && its_own) {
		child->pid = news.value;
	} else if (news.verb == KEEPER_EXITED && its_own) {
		if (child->chan != NULL)
			chan_poll(child->chan); /* for its last error */

		struct child gone = *child;

		if (!child->stopping)
			on_call &= ~ROLE_BIT(role);
		chan_close(child->chan);
		event_free(child->deadline);
		*child = (struct child){0};
		events->exited(&gone, news.value);
		arena_free(&gone.arena);
	}
	tell_roster();
	if (fd >= 0)
		close(fd);
}

void
child_setup(
    struct event_base *base, const int keepers[ROLE_COUNT], const struct child_events *callbacks)
{
	loop = base;
	events = callbacks;
	master_started = base_steady_ms();
	for (size_t role = 0; role < ROLE_COUNT; role++) {
		keeper_fds[role] = keepers[role];
		event_add(event_new(loop, keepers[role], EV_READ | EV_PERSIST, on_keeper,
			      &keeper_fds[role]),
		    NULL);
	}
}
