#include "common/base.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int64_t
read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void (*last_words)(const char *);

void
base_on_death(void (*say)(const char *))
{
	last_words = say;
}

void
base_die(const char *why)
{
	void (*say)(const char *) = last_words;

	last_words = NULL; /* the handler may run out of memory too */
	if (say != NULL)
		say(why);
	_exit(1);
}

int64_t
base_wall_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}
int64_t
base_wall_ms(void)
{
	return base_wall_ns() / NS_PER_MS;
}
int64_t
base_steady_ms(void)
{
	return read_clock(CLOCK_MONOTONIC) / NS_PER_MS;
}

static void *
checked(void *memory)
{
	if (memory == NULL)
		base_die("out of memory");
	return memory;
}

void *
base_calloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}
void *
base_realloc(void *old, size_t size)
{
	return checked(realloc(old, size ? size : 1));
}
char *
base_strdup(const char *text)
{
	return checked(strdup(text));
}

void
base_sort(void *items, size_t count, size_t size, int (*order)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, order);
}

bool
base_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size > 0) {
		ssize_t n = write(fd, next, size);

		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return false;
		next += n;
		size -= (size_t)n;
	}
	return true;
}

void
base_arm(struct event *timer, int64_t ms)
{
	ms = GREATER(ms, 0);
	event_add(timer, &(struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000});
}
