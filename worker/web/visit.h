/* One request, from its parameters through the analyst's answer to its reply. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "worker/web/query.h"

struct visit {
	struct arena arena; /* lasts until the reply */
	struct query query;
	const char *rest; /* of the path, after that of a route that ends in a slash */

	/* A route's ask() sets these: */
	uint32_t question; /* an enum wire_question */
	void *request;
	const ProtobufCMessageDescriptor *answer_type;
	void *context; /* for its render(); outside /api/, the page's struct site */

	const void *answer;

	/* Its render() may change these: */
	const char *type; /* REPLY_JSON under /api/, and else REPLY_HTML */
	const char *why; /* for a status other than 200 */
};

struct visit_route {
	const char *path; /* one that ends in a slash, other than "/", takes all below it */
	/* Fills the question. A fault in the query makes a 400 instead. */
	void (*ask)(struct visit *);
	/* Gives 200, 400, 404 (which may have a body), or 502 for an invalid answer. */
	int (*render)(struct visit *, struct buf *);
};
