/* What the analyst can be asked. A new question is a row in questions.c. */
#pragma once

#include "daemon/analyst/history/query.h"

struct question {
	uint32_t type; /* of the request, and of its answer */
	const ProtobufCMessageDescriptor *request;
	bool (*is_valid)(const void *request);
	/* The answer lives in the query's arena, and is invalid if the query has failed. */
	void *(*answer)(struct query *, const void *request);
	/* Why a valid request gets no answer, as a sentence; or NULL. It may itself be NULL. */
	const char *(*fault)(struct arena *, const void *request);
};

extern const struct question questions_table[];
extern const size_t questions_count;

/* The answer, packed in the query's arena, unless the query fails. */
ProtobufCBinaryData questions_answer(struct query *, const struct question *, const void *request);
