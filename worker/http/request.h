/* One HTTP/1.x request, read from bytes as they come. Stricter than http-parser, which it wraps. */
#pragma once

#include <http_parser.h>

#include "common/buf.h"

enum request_step { REQUEST_MORE, REQUEST_HEAD, REQUEST_DONE, REQUEST_REFUSED };

struct request {
	http_parser parser;
	struct buf head; /* the target, then each name and value, all ending in NUL */
	struct buf body;
	size_t max_head, max_body;
	size_t wire; /* bytes of the head so far, then of the body with its framing */
	enum { REQUEST_IN_TARGET, REQUEST_IN_NAME, REQUEST_IN_VALUE, REQUEST_IN_BODY } part;
	enum request_step reached;

	/* From REQUEST_HEAD on: */
	const char *path, *query;
	bool keep_alive, has_length;

	/* With REQUEST_REFUSED: */
	int status;
	const char *reason;
};

void request_init(struct request *, size_t max_head);
void request_free(struct request *);

/* Takes bytes up to the next step, and says how many. After REQUEST_HEAD, call request_admit(). */
enum request_step request_feed(struct request *, const char *data, size_t size, size_t *used);

/* Sets the limit for the body. False, with a refusal, if the declared length is over it. */
bool request_admit(struct request *, size_t max_body);

/* NULL if absent. */
const char *request_header(const struct request *, const char *name);
