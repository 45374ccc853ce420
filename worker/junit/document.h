/* One JUnit XML document, read as its bytes come. Only names, outcomes and times are used. */
#pragma once

#include "worker/junit/cases.h"

struct document;

/* What is wrong with a report. Zeroed, nothing is. */
struct document_faults {
	int status; /* 400 if it is malformed, or 413 if it is past a limit */
	char reason[200];
	size_t unread_times; /* these cost only those tests their times */
	unsigned long first_unread_line;
};

struct document *document_new(struct cases *, struct document_faults *);
void document_free(struct document *);

/* False once there is a fault. Expat rereads an unfinished tag each time, so pass large chunks. */
bool document_feed(struct document *, const char *data, size_t size, bool last);

size_t document_memory(const struct document *);
