#include "daemon/ctl/client.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/role.h"
#include "common/text.h"
#include "common/units.h"
#include "common/wire.h"
#include "daemon/master/spawn.h"
#include "proto/config.pb-c.h"
#include "proto/intake.pb-c.h"

#define RETRY_MS 20
#define TRIES_MAX 3
#define CLOSED "the daemon closed the connection"

static void *last_answer;

int
client_config(const struct client *client, const char *part)
{
	struct spawn_config source = {
	    .path = client->config_path, .environment_fd = spawn_save_environment()};

	spawn_find(&source.program, client->argv0, "config");
	int fd = spawn_config(&source, part, STDERR_FILENO);
	if (fd < 0)
		exit(1);
	close(source.environment_fd);
	free(source.program.path);
	return fd;
}

bool
client_bides(int64_t since)
{
	nanosleep(&(struct timespec){.tv_nsec = RETRY_MS * NS_PER_MS}, NULL);
	return base_steady_ms() - since < ROLE_HANDOVER_MS;
}

/*
 * A refused connection means that the ledger is restarting. On failure, returns -1 and sets errno.
 */
static int
dial(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = WIRE_CONTROL_SOCKET};
	int64_t began = base_steady_ms();
	int error;

	do {
		int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
			return fd;
		error = errno;
		close(fd);
	} while (error == ECONNREFUSED && client_bides(began));
	errno = error;
	return -1;
}

const char *
client_state_dir(struct client *client)
{
	const Config *config = role_read_config(&client->arena, client_config(client, "ctl"));

	if (config == NULL)
		log_fatal("cannot read the configuration: %s", strerror(errno));
	return config->state_dir;
}

static int
connect_to_daemon(struct client *client)
{
	bool again = client->state_dir != NULL;

	if (!again)
		client->state_dir = client_state_dir(client);

	int here = open(".", O_RDONLY | O_CLOEXEC);
	/* By a relative name, since a socket's path may be only about a hundred bytes. */
	int fd = chdir(client->state_dir) == 0 ? dial() : -1;

	if (fd < 0 && again)
		log_fatal(CLOSED);
	if (fd < 0)
		log_fatal("cannot reach the daemon at %s/%s: %s (%s)", client->state_dir,
		    WIRE_CONTROL_SOCKET, strerror(errno),
		    errno == EACCES ? "run this as root, or as the ledger's user"
				    : "is it running, and with this configuration?");
	if (here >= 0 ? fchdir(here) < 0 || close(here) < 0 : chdir("/") < 0)
		log_fatal("cannot return to the working directory: %s", strerror(errno));
	return fd;
}

static bool
on_answer(struct chan *chan, void *message)
{
	struct client *client = chan_owner(chan);

	last_answer = message != NULL ? arena_clone(&client->arena, message) : NULL;
	client->fd = chan_take_fd(chan);
	event_base_loopbreak(client->loop);
	return true;
}

bool
client_on_error(struct chan *chan, void *message)
{
	log_fatal("%s", ((const LogLine *)message)->text);
}

static bool
on_failed_commit(struct chan *chan, void *message)
{
	log_fatal("nothing was changed: %s", ((const Verdict *)message)->reason);
}

static void
on_closed(struct chan *chan)
{
	struct client *client = chan_owner(chan);

	client->chan = NULL;
	event_base_loopbreak(client->loop);
}

void *
client_ask(struct client *client, uint32_t type, const void *request,
    const ProtobufCMessageDescriptor *answer)
{
	static struct chan_handler handlers[4] = {
	    {CONTROL_ERROR, &log_line__descriptor, WIRE_SMALL, client_on_error},
	    {HISTORY_VERDICT, &verdict__descriptor, WIRE_SMALL, on_failed_commit}};
	static const struct chan_spec spec = {"daemon", handlers, true, on_closed};

	handlers[2] = (struct chan_handler){type, answer, WIRE_LARGE, on_answer};
	for (int tries = 0; tries < TRIES_MAX; tries++) {
		if (client->chan == NULL)
			client->chan =
			    chan_open(client->loop, connect_to_daemon(client), &spec, client);
		chan_send(client->chan, type, request);
		event_base_dispatch(client->loop);
		if (client->chan != NULL)
			return last_answer;
		if (type == CONTROL_REQUEUE || type == CONTROL_DISCARD)
			log_fatal(CLOSED ", and the command may have been carried out; see "
					 "\"pipetracectl aside\"");
	}
	log_fatal(CLOSED);
}

void
client_print(const struct buf *text)
{
	if (!base_write_all(STDOUT_FILENO, text->data, text->length) && errno != EPIPE)
		log_fatal("cannot write: %s", strerror(errno));
}

void
client_line(struct buf *out, const char *format, ...)
{
	char line[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	text_visible(out, line);
	buf_puts(out, "\n");
}

void
client_wait_left(struct buf *out, const Wait *wait)
{
	int64_t seconds = (wait->until - base_wall_ms() + 999) / 1000;

	if (wait->tasks > 0)
		buf_printf(
		    out, " (%" PRId64 " task%s left)", wait->tasks, text_plural(wait->tasks));
	else if (seconds > 0)
		buf_printf(out, " (%s left)", text_duration((double)seconds).text);
}

static int64_t
read_moment(const char *option, const char *text, int64_t into_day)
{
	int64_t ms;
	const char *fault = units_moment(text, into_day, &ms);

	if (fault != NULL)
		log_fatal("%s: \"%.80s\" %s", option, text, fault);
	return ms;
}

int64_t
client_since(const char *text)
{
	return read_moment("--since", text, 0);
}

int64_t
client_until(const char *text)
{
	int64_t ms = read_moment("--until", text, MS_PER_DAY - 1);

	return GREATER(ms, 1);
}
