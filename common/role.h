/* The life of a child process: its configuration, its master, and its channels to other roles. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/chan.h"
#include "proto/config.pb-c.h"

enum role {
	ROLE_MASTER,
	ROLE_LEDGER,
	ROLE_SIGNER,
	ROLE_WORKER,
	ROLE_EXPORTER,
	ROLE_PARSER,
	ROLE_FETCHER,
	ROLE_METRICS,
	ROLE_ANALYST,
	ROLE_WEB,
	ROLE_LIVE_ANALYST, /* a second analyst process, for quick queries */
	ROLE_MINTER,
	ROLE_COUNT
};

#define ROLE_BIT(role) (1U << (role))
#define ROLE_ANALYSTS (ROLE_BIT(ROLE_ANALYST) | ROLE_BIT(ROLE_LIVE_ANALYST))
#define ROLE_PROCESSES_MAX 512 /* a process's id is below this */
#define ROLE_HANDOVER_MS 5000 /* how long to wait for a process's replacement */

/* Descriptors that a child finds open. The asset is a listener, or the state directory. */
enum { ROLE_FD_MASTER = 3, ROLE_FD_CONFIG, ROLE_FD_ASSET };

extern const char *const role_names[ROLE_COUNT];

/* The role whose executable, user, configuration and sandbox this one has: usually itself. */
enum role role_program(enum role);
/* The analyst that takes a question of this type. */
enum role role_answering(uint32_t question);

struct role_spec {
	enum role role;
	/*
	 * Finishes open work and then calls role_exit(). `flush` means that the daemon is ending.
	 */
	void (*stop)(bool flush);
	/* For a role that others connect to: takes ownership of a channel from process `id`. */
	void (*accept)(enum role peer, uint32_t id, int fd);
	/* Handlers for other messages from the master, or NULL. */
	const struct chan_handler *extra;
	/* Runs outside the event loop, whenever event_base_loopbreak() has ended it; or NULL. */
	void (*work)(void);
};

/* A channel to another role, which is requested again whenever it is lost. */
struct role_link {
	enum role peer;
	const struct chan_handler *handlers;
	bool takes_descriptors;
	void (*up)(void);
	void (*down)(void);
	/* Instead of the above: takes the bare socket, and calls role_relink() when it fails. */
	void (*take)(int fd);

	struct chan *chan; /* NULL while down */
	int64_t lost_at;
	struct chan_spec spec;
	struct event *retry;
};

extern struct event_base *role_loop;
extern const Config *role_config;

/* Reads this role's configuration. Nothing is received before role_serve(). */
void role_start(const struct role_spec *);
/* Enters the role's sandbox. Everything that needs more must be done by then. */
void role_confine(void);

void role_link(struct role_link *);
void role_relink(struct role_link *);
/* For a link that is down: how many more milliseconds to wait for the peer's replacement. */
int64_t role_patience(const struct role_link *);
/* Asks the master to kill a role, if this role is allowed to. The request is sent at once. */
void role_evict(enum role);
/* Asks the master to start an idle role. It does not ask again until that role has connected. */
void role_wake(enum role);
/*
 * Call it when processes have started or exited: a woken role may have exited before it connected.
 */
void role_wake_again(void);
/* Before role_ready(): this process need run only while there is work. */
void role_allow_rest(bool (*is_busy)(void));
/* Restarts the idle time after which this process may be stopped. */
void role_note_work(void);
/*
 * Connects a client to `role`, whose channel is `server`. Each gets one end of a socket pair: the
 * role in a message of type `as`, the client in one of type `answer`. If `server` is NULL, the role
 * is woken and the answer has no descriptor.
 */
void role_refer(
    enum role role, struct chan *server, uint32_t as, struct chan *client, uint32_t answer);
void role_ready(void);
_Noreturn void role_serve(void);

/*
 * Exits once the messages queued on links have been sent. Other peers get what their sockets take.
 */
void role_exit(void);

/* Unpacks a configuration written by pipetrace-config, or returns NULL. */
Config *role_read_config(struct arena *, int fd);

/* The listener that a role has to itself, or NULL. The worker's are in Config.listeners. */
const Listener *role_listener(const Config *, enum role);
