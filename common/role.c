#include "common/role.h"

#include <event2/event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/os.h"
#include "common/sandbox.h"
#include "common/wire.h"
#include "proto/wire.pb-c.h"

#define RELINK_MS 20
#define TRIM_SECONDS 4

const char *const role_names[ROLE_COUNT] = {
    [ROLE_MASTER] = "master",
    [ROLE_LEDGER] = "ledger",
    [ROLE_PARSER] = "parser",
    [ROLE_FETCHER] = "fetcher",
    [ROLE_MINTER] = "minter",
    [ROLE_METRICS] = "metrics",
    [ROLE_ANALYST] = "analyst",
    [ROLE_LIVE_ANALYST] = "live-analyst",
    [ROLE_WEB] = "web",
    [ROLE_SIGNER] = "signer",
    [ROLE_WORKER] = "worker",
    [ROLE_EXPORTER] = "exporter",
};

struct event_base *role_loop;
const Config *role_config;

static const struct role_spec *self;
static struct chan *master;
static struct role_link *links[ROLE_COUNT];
static bool stopping;
static unsigned awaited; /* roles that were woken and have not connected yet */
static struct event *rest;
static bool (*has_work)(void);

enum role
role_program(enum role role)
{
	return role == ROLE_LIVE_ANALYST ? ROLE_ANALYST : role;
}

enum role
role_answering(uint32_t question)
{
	return question == QUESTION_LIVE || question == QUESTION_SHOW || question == QUESTION_ACTIVE
	    ? ROLE_LIVE_ANALYST
	    : ROLE_ANALYST;
}

Config *
role_read_config(struct arena *arena, int fd)
{
	size_t size;
	char *packed = os_memory_read(fd, &size);
	Config *config = packed ? arena_unpack(arena, &config__descriptor, packed, size) : NULL;

	free(packed);
	return config;
}

static void
want(evutil_socket_t unused, short what, void *arg)
{
	const struct role_link *link = arg;
	Peer peer = PEER__INIT;

	peer.role = link->peer;
	chan_send(master, MASTER_WANT, &peer);
}

void
role_relink(struct role_link *link)
{
	base_arm(link->retry, RELINK_MS);
}

int64_t
role_patience(const struct role_link *link)
{
	return GREATER(link->lost_at + ROLE_HANDOVER_MS - base_steady_ms(), 0);
}

static void
on_link_closed(struct chan *chan)
{
	struct role_link *link = chan_owner(chan);

	link->chan = NULL;
	link->lost_at = base_steady_ms();
	role_relink(link);
	if (link->down != NULL)
		link->down();
}

void
role_link(struct role_link *link)
{
	link->spec = (struct chan_spec){
	    role_names[link->peer], link->handlers, link->takes_descriptors, on_link_closed};
	link->retry = evtimer_new(role_loop, want, link);
	link->lost_at = base_steady_ms();
	links[link->peer] = link;
	want(-1, 0, link);
}

static bool
on_peer(struct chan *chan, void *message)
{
	const Peer *peer = message;
	int fd = chan_take_fd(chan);

	if (peer->role >= ROLE_COUNT)
		return false;
	awaited &= ~ROLE_BIT(peer->role);
	struct role_link *link = links[peer->role];
	if (fd < 0) { /* dropped by the kernel: there was no free descriptor */
		if (link != NULL)
			role_relink(link);
	} else if (link == NULL && self->accept != NULL) {
		self->accept(peer->role, peer->id, fd);
	} else if (link == NULL || link->chan != NULL) {
		close(fd);
	} else if (link->take != NULL) {
		link->take(fd);
	} else {
		link->chan = chan_open(role_loop, fd, &link->spec, link);
		if (link->up != NULL)
			link->up();
	}
	return true;
}

static void
stop(bool flush)
{
	if (stopping)
		return;
	stopping = true;
	if (self->stop != NULL)
		self->stop(flush);
	else
		role_exit();
}

static bool
on_stop(struct chan *chan, void *message)
{
	stop(((const Stop *)message)->flush);
	return true;
}

static void
on_sigterm(evutil_socket_t number, short what, void *arg)
{
	stop(false);
}

/* Whatever was acknowledged is on disk, so an orphan has nothing to finish. */
static void
on_master_closed(struct chan *chan)
{
	_exit(1);
}

static void
log_to_master(enum log_level level, const char *message)
{
	LogLine line = LOG_LINE__INIT;

	line.level = level;
	line.text = (char *)message;
	chan_send(master, MASTER_LOG, &line);
	chan_flush(master);
}

static void
report_fatal(const char *message)
{
	LogLine line = LOG_LINE__INIT;

	line.text = (char *)message;
	chan_send(master, MASTER_FATAL, &line);
	chan_flush(master);
}

void
role_start(const struct role_spec *spec)
{
	static struct chan_handler handlers[4] = {
	    {MASTER_PEER, &peer__descriptor, WIRE_SMALL, on_peer},
	    {MASTER_STOP, &stop__descriptor, WIRE_SMALL, on_stop},
	};
	static const struct chan_spec master_spec = {"master", handlers, true, on_master_closed};
	static struct arena config_arena;
	char name[32];

	self = spec;
	snprintf(name, sizeof(name), "pt-%s", role_names[spec->role]);
	os_seclude(name); /* before any secret is read */
	os_keep_heap();
	tzset();
	log_setup(role_names[spec->role], LOG_LEVEL_INFO, LOG_PLAIN);
	if ((role_config = role_read_config(&config_arena, ROLE_FD_CONFIG)) == NULL)
		log_fatal("this program is started by pipetraced");
	close(ROLE_FD_CONFIG);
	log_setup(role_names[spec->role], role_config->log_level,
	    role_config->log_json ? LOG_JSON : LOG_TEXT);

	if ((role_loop = event_base_new()) == NULL)
		log_fatal("cannot make an event loop");
	if (spec->extra != NULL)
		handlers[2] = *spec->extra;
	master = chan_open(role_loop, ROLE_FD_MASTER, &master_spec, NULL);
	event_add(evsignal_new(role_loop, SIGTERM, on_sigterm, NULL), NULL);
	log_on_fatal(report_fatal);
	if (role_config->log_syslog)
		log_divert(log_to_master);
}

void
role_confine(void)
{
	sandbox_enter(role_names[role_program(self->role)], role_config->allow_unconfined);
}

void
role_evict(enum role role)
{
	Peer peer = PEER__INIT;

	peer.role = role;
	chan_send(master, MASTER_EVICT, &peer);
	chan_flush(master);
}

void
role_wake(enum role role)
{
	Peer peer = PEER__INIT;

	peer.role = role;
	if (master != NULL && !(awaited & ROLE_BIT(role))) /* a fuzz target has none */
		chan_send(master, MASTER_WAKE, &peer);
	awaited |= ROLE_BIT(role);
}

void
role_wake_again(void)
{
	unsigned absent = awaited;

	awaited = 0;
	for (enum role role = 0; role < ROLE_COUNT; role++)
		if (absent & ROLE_BIT(role))
			role_wake(role);
}

void
role_refer(enum role role, struct chan *server, uint32_t as, struct chan *client, uint32_t answer)
{
	int pair[2];

	if (server == NULL) {
		role_wake(role);
		chan_send(client, answer, NULL);
		return;
	}
	chan_pair(pair);
	chan_send_fd(server, as, NULL, pair[0]);
	chan_send_fd(client, answer, NULL, pair[1]);
}

void
role_note_work(void)
{
	if (rest != NULL)
		base_arm(rest, role_config->rest_after);
}

static void
on_rest(evutil_socket_t unused, short what, void *arg)
{
	if (!has_work())
		chan_send(master, MASTER_IDLE, NULL);
	role_note_work();
}

void
role_allow_rest(bool (*is_busy)(void))
{
	has_work = is_busy;
	rest = evtimer_new(role_loop, on_rest, NULL);
	role_note_work();
}

void
role_ready(void)
{
	static bool said;
	Ready ready = READY__INIT;

	ready.certificates = role_config->certificates;
	ready.n_certificates = role_config->n_certificates;
	ready.may_rest = rest != NULL;
	if (said)
		return;
	said = true;
	chan_send(master, MASTER_READY, &ready);
	os_trim_heap(); /* release what startup freed */
}

static void
on_trim(evutil_socket_t unused, short what, void *arg)
{
	chan_trim_all();
	os_trim_heap();
}

void
role_serve(void)
{
	event_add(
	    event_new(role_loop, -1, EV_PERSIST, on_trim, NULL), &(struct timeval){TRIM_SECONDS});
	while (event_base_dispatch(role_loop) == 0 && self->work != NULL)
		self->work();
	log_fatal("the event loop failed");
}

static void
try_exit(evutil_socket_t unused, short what, void *arg)
{
	for (size_t i = 0; i < ROLE_COUNT; i++) {
		if (links[i] != NULL && links[i]->chan != NULL && !chan_flush(links[i]->chan)) {
			event_base_once(
			    role_loop, -1, EV_TIMEOUT, try_exit, NULL, &(struct timeval){0, 10000});
			return;
		}
	}
	chan_flush_all();
	_exit(0);
}

void
role_exit(void)
{
	try_exit(-1, 0, NULL);
}

const Listener *
role_listener(const Config *config, enum role role)
{
	for (size_t i = 0; i < config->n_role_listeners; i++)
		if (config->role_listeners[i]->role == role)
			return config->role_listeners[i];
	return NULL;
}
