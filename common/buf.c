#include "common/buf.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *
buf_reserve(struct buf *buf, size_t size)
{
	if (buf->data == NULL || buf->capacity - buf->length <= size) {
		buf->capacity = GREATER(buf->length + size + 1, buf->capacity + buf->capacity / 2);
		buf->capacity = GREATER(buf->capacity, 128);
		buf->data = base_realloc(buf->data, buf->capacity);
		buf->data[buf->length] = '\0';
	}
	return buf->data + buf->length;
}

void
buf_extend(struct buf *buf, size_t size)
{
	buf->length += size;
	buf->data[buf->length] = '\0';
}

void
buf_add(struct buf *buf, const void *data, size_t size)
{
	char *end = buf_reserve(buf, size);

	if (size > 0)
		memcpy(end, data, size);
	buf_extend(buf, size);
}

void
buf_puts(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void
buf_repeat(struct buf *buf, const char *text, int times)
{
	while (times-- > 0)
		buf_puts(buf, text);
}

void
buf_printf(struct buf *buf, const char *format, ...)
{
	for (size_t length = 64;;) {
		char *end = buf_reserve(buf, length);
		size_t room = buf->capacity - buf->length;
		va_list args;

		va_start(args, format);
		length = (size_t)vsnprintf(end, room, format, args);
		va_end(args);
		if (length < room) {
			buf->length += length;
			return;
		}
	}
}

void
buf_drop(struct buf *buf, size_t size)
{
	if (size == 0)
		return;
	buf->length -= size;
	memmove(buf->data, buf->data + size, buf->length + 1);
}

const char *
buf_text(const struct buf *buf)
{
	return buf->data != NULL ? buf->data : "";
}

void
buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){0};
}

bool
buf_read(struct buf *buf, int fd, size_t limit)
{
	while (buf->length <= limit) {
		ssize_t n = read(fd, buf_reserve(buf, 64 * KIB), 64 * KIB);

		if (n == 0)
			return true;
		if (n > 0)
			buf_extend(buf, (size_t)n);
		else if (errno != EINTR)
			return false;
	}
	errno = EFBIG;
	return false;
}
