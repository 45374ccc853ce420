#include "common/chan.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/log.h"

#define READ_SIZE (64 * KIB)
#define KEPT_CAPACITY (1536 * KIB) /* a batch of the default size */

#define BACKLOG_MAX (512 * MIB) /* a peer that reads nothing is cut off here */
#define CATCH_UP_MAX (16 * MIB) /* more than a socket holds, but a flood cannot hog the loop */
#define DESCRIPTORS_MAX 256

struct parcel {
	size_t offset; /* in the output */
	int fd;
	bool lent;
};

struct chan {
	LIST_ENTRY(chan) entry;
	int fd;
	const struct chan_spec *spec;
	void *owner;
	struct event *readable, *writable;
	struct buf in, out;
	size_t sent;
	struct parcel *parcels;
	size_t n_parcels;
	int received_fd;
	uint32_t received_type;
	bool flush_planned, dispatching, closed, jammed;
};

static LIST_HEAD(, chan) open_channels;

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

ssize_t
chan_write_fd(int sock, const void *data, size_t size, int fd)
{
	union control control = {0};
	struct iovec iov = {(void *)data, size};
	struct msghdr message = {.msg_iov = &iov,
	    .msg_iovlen = 1,
	    .msg_control = &control,
	    .msg_controllen = sizeof(control)};

	if (fd < 0)
		return write(sock, data, size);
	control.header.cmsg_len = CMSG_LEN(sizeof(int));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(sock, &message, 0);
}

ssize_t
chan_read_fd(int sock, void *data, size_t size, int *fd)
{
	union control control = {0};
	struct iovec iov = {data, size};
	struct msghdr message = {.msg_iov = &iov,
	    .msg_iovlen = 1,
	    .msg_control = &control,
	    .msg_controllen = sizeof(control)};
	ssize_t n = recvmsg(sock, &message, MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (n < 0 || message.msg_controllen == 0 || control.header.cmsg_type != SCM_RIGHTS)
		return n;
	/* Padding leaves room for a second descriptor. */
	for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= control.header.cmsg_len; i++) {
		if (*fd >= 0)
			close(*fd);
		memcpy(fd, CMSG_DATA(&control.header) + i * sizeof(int), sizeof(int));
	}
	return n;
}

void
chan_pair(int pair[2])
{
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		log_fatal("socketpair: %s", strerror(errno));
}

void
chan_close(struct chan *chan)
{
	if (chan == NULL)
		return;
	chan->closed = true;
	if (chan->dispatching)
		return;
	LIST_REMOVE(chan, entry);
	event_free(chan->readable);
	event_free(chan->writable);
	close(chan->fd);
	if (chan->received_fd >= 0)
		close(chan->received_fd);
	for (size_t i = 0; i < chan->n_parcels; i++)
		if (!chan->parcels[i].lent)
			close(chan->parcels[i].fd);
	free(chan->parcels);
	buf_free(&chan->in);
	buf_free(&chan->out);
	free(chan);
}

static void
lose(struct chan *chan)
{
	chan->dispatching = true;
	if (!chan->closed)
		chan->spec->closed(chan);
	chan->dispatching = false;
	chan_close(chan);
}

static const struct chan_handler *
find_handler(const struct chan *chan, const struct chan_header *header)
{
	for (const struct chan_handler *h = chan->spec->handlers; h->type != 0; h++)
		if (h->type == header->type)
			return header->size <= h->max_size ? h : NULL;
	return NULL;
}

static bool
deliver(struct chan *chan, const struct chan_handler *handler, const char *body, size_t size)
{
	struct arena arena = {0};
	void *message = handler->body ? arena_unpack(&arena, handler->body, body, size) : NULL;
	bool valid = (handler->body == NULL || message != NULL) && handler->handle(chan, message);

	arena_free(&arena);
	return valid;
}

/* Handles every whole message in the input. */
static bool
dispatch(struct chan *chan)
{
	struct chan_header header;
	size_t at = 0;

	while (!chan->closed && chan->in.length - at >= sizeof(header)) {
		memcpy(&header, chan->in.data + at, sizeof(header));
		const struct chan_handler *handler = find_handler(chan, &header);

		if (handler != NULL && chan->in.length - at - sizeof(header) < header.size)
			break;
		at += sizeof(header);
		chan->received_type = header.type;
		if (handler == NULL || !deliver(chan, handler, chan->in.data + at, header.size)) {
			log_limited(LOG_LEVEL_ERROR,
			    "malformed message (type %u, %u bytes) from the %s: closing its "
			    "channel",
			    header.type, header.size, chan->spec->peer);
			return false;
		}
		at += header.size;
	}
	buf_drop(&chan->in, at);
	if (chan->in.length == 0 && chan->in.capacity > KEPT_CAPACITY)
		buf_free(&chan->in);
	return true;
}

/* One read. Gives the number of bytes, 0 if none are there yet, or -1 at the end. */
static ssize_t
read_some(struct chan *chan)
{
	char *end = buf_reserve(&chan->in, READ_SIZE);
	size_t room = chan->in.capacity - chan->in.length - 1;
	int fd = -1;

	/* A plain read discards any descriptor that a peer attaches. */
	ssize_t n = chan->spec->takes_descriptors ? chan_read_fd(chan->fd, end, room, &fd)
						  : read(chan->fd, end, room);
	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (fd >= 0) {
		/*
		 * A read stops at a message with a descriptor, so the previous one was never taken.
		 */
		if (chan->received_fd >= 0)
			close(chan->received_fd);
		chan->received_fd = fd;
	}
	if (n <= 0)
		return -1;
	buf_extend(&chan->in, (size_t)n);
	return n;
}

/* Reads and handles until the socket is empty or `budget` bytes came. False at the end. */
static bool
receive(struct chan *chan, size_t budget)
{
	for (size_t taken = 0; taken < budget;) {
		ssize_t n = read_some(chan);

		if (n <= 0)
			return n == 0;
		taken += (size_t)n;
		chan->dispatching = true;
		bool valid = dispatch(chan);
		chan->dispatching = false;
		if (!valid || chan->closed)
			return false;
	}
	return true;
}

/* One read per turn of the event loop, so that no peer starves another. */
static void
on_readable(evutil_socket_t sock, short what, void *arg)
{
	if (!receive(arg, 1))
		lose(arg);
}

void
chan_poll(struct chan *chan)
{
	if (!receive(chan, CATCH_UP_MAX))
		lose(chan);
}

void
chan_await(struct chan *chan, int ms)
{
	chan_flush(chan);
	poll(&(struct pollfd){chan->fd, POLLIN}, 1, ms);
	chan_poll(chan);
}

void
chan_unwatch(struct chan *chan)
{
	event_del(chan->readable);
}

bool
chan_has_hung_up(const struct chan *chan)
{
	struct pollfd watched = {chan->fd, POLLIN};

	return poll(&watched, 1, 0) > 0 && (watched.revents & POLLHUP);
}

void
chan_finish(struct chan *chan)
{
	if (chan != NULL)
		receive(chan, CATCH_UP_MAX);
	chan_close(chan);
}

/* Sends up to the next message that has a descriptor, which needs a write of its own. */
static ssize_t
write_some(struct chan *chan)
{
	bool attach = chan->n_parcels > 0 && chan->parcels[0].offset == chan->sent;
	size_t next = attach ? 1 : 0;
	size_t end = next < chan->n_parcels ? chan->parcels[next].offset : chan->out.length;
	ssize_t n = chan_write_fd(chan->fd, chan->out.data + chan->sent, end - chan->sent,
	    attach ? chan->parcels[0].fd : -1);

	if (n > 0 && attach) {
		if (!chan->parcels[0].lent)
			close(chan->parcels[0].fd);
		memmove(
		    chan->parcels, chan->parcels + 1, --chan->n_parcels * sizeof(*chan->parcels));
	}
	return n;
}

bool
chan_flush(struct chan *chan)
{
	while (chan->sent < chan->out.length) {
		ssize_t n = write_some(chan);

		if (n < 0) {
			/* After any other error, the read handler will see the end of file. */
			if (errno == EAGAIN || errno == EINTR)
				event_add(chan->writable, NULL);
			break;
		}
		chan->sent += (size_t)n;
	}
	if (chan->sent >= chan->out.length - chan->sent) {
		for (size_t i = 0; i < chan->n_parcels; i++)
			chan->parcels[i].offset -= chan->sent;
		buf_drop(&chan->out, chan->sent);
		chan->sent = 0;
	}
	if (chan->out.length == 0 && chan->out.capacity > KEPT_CAPACITY)
		buf_free(&chan->out);
	return chan->out.length == 0;
}

void
chan_flush_all(void)
{
	struct chan *chan;

	LIST_FOREACH(chan, &open_channels, entry)
		chan_flush(chan);
}

void
chan_trim_all(void)
{
	struct chan *chan;

	LIST_FOREACH(chan, &open_channels, entry) {
		if (chan->in.length == 0)
			buf_free(&chan->in);
		if (chan->out.length == 0)
			buf_free(&chan->out);
	}
}

static void
on_writable(evutil_socket_t sock, short what, void *arg)
{
	struct chan *chan = arg;

	chan->flush_planned = false;
	if (!chan->jammed) {
		chan_flush(chan);
		return;
	}
	log_error("the %s reads nothing: closing its channel", chan->spec->peer);
	lose(chan);
}

struct chan *
chan_open(struct event_base *base, int fd, const struct chan_spec *spec, void *owner)
{
	struct chan *chan = base_calloc(1, sizeof(*chan));

	*chan = (struct chan){.fd = fd, .spec = spec, .owner = owner, .received_fd = -1};
	evutil_make_socket_nonblocking(fd);
	chan->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, chan);
	chan->writable = event_new(base, fd, EV_WRITE, on_writable, chan);
	event_add(chan->readable, NULL);
	LIST_INSERT_HEAD(&open_channels, chan, entry);
	return chan;
}

void *
chan_owner(const struct chan *chan)
{
	return chan->owner;
}

/*
 * Queues a header and returns the place for its body, or NULL if the channel has too large a
 * backlog.
 */
static uint8_t *
queue(struct chan *chan, uint32_t type, size_t size)
{
	struct chan_header header = {type, (uint32_t)size};

	if (!chan->flush_planned)
		event_active(chan->writable, EV_WRITE, 0);
	chan->flush_planned = true;
	chan->jammed |= chan->out.length + size > BACKLOG_MAX;
	if (chan->jammed)
		return NULL;
	char *frame =
	    memcpy(buf_reserve(&chan->out, sizeof(header) + size), &header, sizeof(header));
	buf_extend(&chan->out, sizeof(header) + size);
	return (uint8_t *)frame + sizeof(header);
}

void
chan_send(struct chan *chan, uint32_t type, const void *message)
{
	uint8_t *body =
	    queue(chan, type, message ? protobuf_c_message_get_packed_size(message) : 0);

	if (body != NULL && message != NULL)
		protobuf_c_message_pack(message, body);
}

void
chan_send_packed(struct chan *chan, uint32_t type, ProtobufCBinaryData packed)
{
	uint8_t *body = queue(chan, type, packed.len);

	if (body != NULL && packed.len > 0)
		memcpy(body, packed.data, packed.len);
}

void
chan_send_fd(struct chan *chan, uint32_t type, const void *message, int fd)
{
	chan->jammed |= chan->n_parcels >= DESCRIPTORS_MAX;
	chan->parcels = base_realloc(chan->parcels, (chan->n_parcels + 1) * sizeof(*chan->parcels));
	chan->parcels[chan->n_parcels++] = (struct parcel){chan->out.length, fd};
	chan_send(chan, type, message);
}

void
chan_lend_fd(struct chan *chan, uint32_t type, const void *message, int fd)
{
	chan_send_fd(chan, type, message, fd);
	chan->parcels[chan->n_parcels - 1].lent = true;
}

uint32_t
chan_type(const struct chan *chan)
{
	return chan->received_type;
}

int
chan_take_fd(struct chan *chan)
{
	int fd = chan->received_fd;

	chan->received_fd = -1;
	return fd;
}
