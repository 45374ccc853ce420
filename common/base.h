/*
 * Small things that every program here needs: clocks, checked allocation, whole reads and writes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/*
 * Binary search: sets `i` to the first index at which the condition holds, or to `count`. The
 * condition must also hold at every later index.
 */
#define BISECT(i, count, condition) \
	do { \
		size_t low_ = 0; \
		for (size_t high_ = (count); low_ < high_;) { \
			(i) = low_ + (high_ - low_) / 2; \
			if (condition) \
				high_ = (i); \
			else \
				low_ = (i) + 1; \
		} \
		(i) = low_; \
	} while (0)

/* A qsort() that accepts NULL for an empty array. */
#define SORT(items, count, order) base_sort((items), (count), sizeof(__typeof__(*(items))), (order))

/* Appends to an array on the heap, which the caller frees. */
#define PUSH(items, count, capacity, item) \
	do { \
		if ((count) == (capacity)) \
			(items) = base_realloc((items), \
			    ((capacity) = GREATER(2 * (capacity), 8)) * \
				sizeof(__typeof__(*(items)))); \
		(items)[(count)] = (item); \
		(count)++; \
	} while (0)

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define MS_PER_DAY INT64_C(86400000)

struct event;

int64_t base_wall_ns(void);
int64_t base_wall_ms(void);
int64_t base_steady_ms(void);

/* For code that cannot use the log: passes `why` to the handler, if one is set, and exits. */
_Noreturn void base_die(const char *why);
void base_on_death(void (*say)(const char *why));

/* These exit when memory runs out. */
void *base_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *base_realloc(void *old, size_t size) __attribute__((returns_nonnull));
char *base_strdup(const char *text) __attribute__((returns_nonnull));

void base_sort(void *items, size_t count, size_t size, int (*order)(const void *, const void *));

bool base_write_all(int fd, const void *data, size_t size);

/* Starts or restarts a timer. */
void base_arm(struct event *timer, int64_t ms);
