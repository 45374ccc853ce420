/* A growable run of bytes, always followed by a NUL once it holds any. Zeroed, it is empty. */
#pragma once

#include "common/base.h"

struct buf {
	char *data;
	size_t length;
	size_t capacity;
};

/* Makes room for `size` more bytes. After writing them, call buf_extend(). */
char *buf_reserve(struct buf *, size_t size) __attribute__((returns_nonnull));
void buf_extend(struct buf *, size_t size);
void buf_add(struct buf *, const void *data, size_t size);
void buf_puts(struct buf *, const char *text);
void buf_repeat(struct buf *, const char *text, int times);
void buf_printf(struct buf *, const char *format, ...) PRINTF(2, 3);
void buf_drop(struct buf *, size_t size); /* from the front */
const char *buf_text(const struct buf *);
void buf_free(struct buf *);

/* Reads to the end of the file. Fails with EFBIG past `limit` bytes. */
bool buf_read(struct buf *, int fd, size_t limit);
