#include "daemon/ledger/control.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/log.h"
#include "common/wire.h"
#include "daemon/ledger/intake.h"
#include "proto/wire.pb-c.h"

#define CLIENTS_MAX 64

static int n_clients;

void
control_refuse(struct chan *chan, const char *reason)
{
	LogLine line = LOG_LINE__INIT;

	line.text = (char *)reason;
	chan_send(chan, CONTROL_ERROR, &line);
}

/* The ledger never sees the event: a worker reads it from a socket of its own. */
static bool
on_send(struct chan *chan, void *message)
{
	int pair[2];

	chan_pair(pair);
	if (intake_refer(pair[0])) {
		chan_send_fd(chan, CONTROL_SEND, NULL, pair[1]);
	} else {
		close(pair[1]);
		control_refuse(chan, "no worker is running");
	}
	return true;
}

static void
on_closed(struct chan *chan)
{
	n_clients--;
}

static void
on_connection(evutil_socket_t listener, short what, void *arg)
{
	static const struct chan_handler handlers[] = {
	    {CONTROL_SEND, NULL, 0, on_send},
	    {0},
	};
	static const struct chan_spec spec = {"control client", handlers, false, on_closed};
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0 && n_clients == CLIENTS_MAX) {
		close(fd);
	} else if (fd >= 0) {
		n_clients++;
		chan_open(role_loop, fd, &spec, NULL);
	}
}

void
control_listen(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = WIRE_CONTROL_SOCKET};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	unlink(WIRE_CONTROL_SOCKET);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(WIRE_CONTROL_SOCKET, 0600) < 0 || listen(fd, CLIENTS_MAX) < 0)
		log_fatal(
		    "%s/%s: %s", role_config->state_dir, WIRE_CONTROL_SOCKET, strerror(errno));
	event_add(event_new(role_loop, fd, EV_READ | EV_PERSIST, on_connection, NULL), NULL);
}
