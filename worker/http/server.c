#include "worker/http/server.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/os.h"
#include "common/role.h"

#define SPARE_DESCRIPTORS 23 /* besides the listeners */
#define ACCEPT_PAUSE_MS 100
#define LAST_ACCEPTS 256
#define ACCEPTS_IN_A_ROW 16 /* so that lasting connections spread over the workers */
#define DRAIN_POLL_MS 20

/* How long a connection with no request under way is kept by a worker that is leaving. */
#define RELOAD_GRACE_MS 2000
#define ENDING_GRACE_MS 100

struct port {
	struct server_listener listener;
	struct event *acceptable;
	unsigned accepted;
};

static struct port *ports;
static size_t n_ports;
static struct event *accept_again, *drain_timer;
static bool accepting, tls_paused;
static void (*drained)(void);
static int64_t drain_grace, drain_by;

void
server_trust(struct conn *conn)
{
	admission_trust(&conn->seat);
}

bool
server_charge(struct conn *conn, size_t size)
{
	return admission_charge(&conn->seat, size, conn->verified);
}

static void
log_closed(const char *peer, const char *limit)
{
	log_limited(LOG_LEVEL_WARN, "%s: closed to stay within %s", peer, limit);
}

static void
evict(void *owner, const char *limit)
{
	struct conn *conn = owner;

	log_closed(conn->peer, limit);
	conn_free(conn);
}

void
server_allow(struct server_listener *listener, char *const *networks, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		listener->allowed = base_realloc(
		    listener->allowed, (listener->n_allowed + 1) * sizeof(*listener->allowed));
		if (!network_parse(&listener->allowed[listener->n_allowed++], networks[i]))
			log_fatal("allow_from is malformed");
	}
}

static bool
is_allowed(const struct server_listener *listener, const struct network *address)
{
	for (size_t i = 0; i < listener->n_allowed; i++)
		if (network_contains(&listener->allowed[i], address))
			return true;
	return listener->n_allowed == 0;
}

static bool
accept_one(const struct port *port)
{
	struct sockaddr_storage from = {0};
	socklen_t size = sizeof(from);
	int fd = accept4(
	    port->listener.fd, (struct sockaddr *)&from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0) {
		/* The listener stays readable, so without a pause this would spin. */
		if ((errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) &&
		    !admission_shed("the descriptor limit")) {
			log_limited(LOG_LEVEL_WARN, "new connections wait for a free descriptor");
			event_del(port->acceptable);
			base_arm(accept_again, ACCEPT_PAUSE_MS);
		}
		return false;
	}
	struct network address = network_of(&from);
	struct network_text peer = network_text(&address);
	const char *limit = NULL;
	if (!is_allowed(&port->listener, &address)) {
		log_limited(
		    LOG_LEVEL_INFO, "%s: refused because it is not in allow_from", peer.text);
		close(fd);
	} else if ((limit = admission_make(&address)) != NULL) {
		log_closed(peer.text, limit);
		close(fd);
	} else {
		struct conn *conn = conn_open(fd, port->listener.tls, &address, peer.text);

		conn->listener = (int)(port - ports);
		/* What has arrived is read before the next connection can evict this one. */
		conn_advance(conn);
	}
	return true;
}

/* One accept per turn, so that workers share the load. */
static void
on_acceptable(evutil_socket_t unused, short what, void *arg)
{
	struct port *port = arg;

	if (accept_one(port) && ++port->accepted % ACCEPTS_IN_A_ROW == 0)
		os_wake_one(port->listener.fd);
}

static bool
is_open(const struct port *port)
{
	return accepting && !(tls_paused && port->listener.tls != NULL);
}

void
server_accept(bool on)
{
	accepting = on && drained == NULL;
	for (size_t i = 0; i < n_ports; i++) {
		if (!is_open(&ports[i])) {
			event_del(ports[i].acceptable);
		} else if (!event_pending(ports[i].acceptable, EV_READ, NULL)) {
			event_add(ports[i].acceptable, NULL);
			os_wake_one(ports[i].listener.fd);
		}
	}
}

void
server_pause_tls(bool paused)
{
	tls_paused = paused;
	server_accept(accepting);
}

static void
on_accept_again(evutil_socket_t unused, short what, void *arg)
{
	server_accept(accepting);
}

void
server_adopt(int fd)
{
	/* Multicast, so it is no peer's address. */
	static const struct network nowhere = {{0xff}, 128};

	evutil_make_socket_nonblocking(fd);
	struct conn *conn = conn_open(fd, NULL, &nowhere, "pipetracectl");
	conn->local = true;
	conn->listener = -1;
}

static void
wind_down(void *conn)
{
	conn_wind_down(conn, drain_grace);
}

static void
on_drain_timer(evutil_socket_t unused, short what, void *arg)
{
	if (admission_count() == 0 || base_steady_ms() >= drain_by) {
		drained();
		return;
	}
	admission_each(wind_down);
	base_arm(drain_timer, DRAIN_POLL_MS);
}

void
server_drain(bool ending, void (*done)(void))
{
	/* The connections that are already made may have woken no other worker. */
	for (size_t i = 0; i < n_ports; i++) {
		event_del(ports[i].acceptable);
		for (int n = 0; is_open(&ports[i]) && n < LAST_ACCEPTS && accept_one(&ports[i]);
		     n++)
			continue;
	}
	drained = done;
	drain_grace = ending ? ENDING_GRACE_MS : RELOAD_GRACE_MS;
	drain_by = base_steady_ms() + role_config->shutdown_timeout;
	server_accept(false);
	base_arm(drain_timer, 0);
}

void
server_setup(
    const struct server_listener *listeners, size_t count, const struct conn_service *service)
{
	struct admission_limits limits = {role_config->max_connections,
	    role_config->max_connections_per_source, (size_t)role_config->max_unverified_size,
	    (size_t)role_config->max_buffered_size};
	int64_t spare = SPARE_DESCRIPTORS + (int64_t)count;
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
	    files.rlim_cur < (rlim_t)(limits.seats + spare)) {
		limits.seats = GREATER((int64_t)files.rlim_cur - spare, 1);
		log_info("the descriptor limit allows %lld connections", (long long)limits.seats);
	}
	admission_setup(&limits, evict);
	conn_setup(service);
	ports = base_calloc(count, sizeof(*ports));
	n_ports = count;
	for (size_t i = 0; i < count; i++)
		ports[i] = (struct port){listeners[i],
		    event_new(role_loop, listeners[i].fd, EV_READ | EV_PERSIST, on_acceptable,
			&ports[i])};
	accept_again = evtimer_new(role_loop, on_accept_again, NULL);
	drain_timer = evtimer_new(role_loop, on_drain_timer, NULL);
}
