#include "worker/junit/junit.h"

#define ZLIB_CONST
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define GZIP_FIRST_BYTE 0x1f /* which begins no XML, in any encoding */
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define FILES_MAX 100000

struct junit {
	struct cases *cases;
	struct document *document; /* NULL between two */
	struct document_faults faults;
	enum { UNKNOWN, PLAIN, GZIPPED } packing;
	z_stream gzip;
	bool in_member;
	size_t members, documents, bytes, filled;
	char slice[JUNIT_SLICE];
};

struct junit *
junit_new(struct cases *cases)
{
	struct junit *junit = base_calloc(1, sizeof(*junit));

	junit->cases = cases;
	return junit;
}

void
junit_free(struct junit *junit)
{
	if (junit == NULL)
		return;
	if (junit->packing == GZIPPED)
		inflateEnd(&junit->gzip);
	document_free(junit->document);
	free(junit);
}

static void
refuse(struct junit *junit, int status, const char *reason)
{
	if (junit->faults.status != 0)
		return;
	junit->faults.status = status;
	snprintf(junit->faults.reason, sizeof(junit->faults.reason), "%s", reason);
}

static void
parse_slice(struct junit *junit, bool last)
{
	char reason[sizeof(junit->faults.reason)];

	if (junit->faults.status != 0)
		return;
	if (junit->document == NULL) {
		junit->document = document_new(junit->cases, &junit->faults);
		junit->documents++;
	}
	if ((junit->bytes += junit->filled) > JUNIT_BYTES_MAX) {
		refuse(junit, 413, "the report is over 256 MiB of XML");
	} else if (!document_feed(junit->document, junit->slice, junit->filled, last) &&
	    junit->documents > 1) {
		snprintf(reason, sizeof(reason), "file %zu, %.160s", junit->documents,
		    junit->faults.reason);
		memcpy(junit->faults.reason, reason, sizeof(reason));
	}
	junit->filled = 0;
}

/* An empty file among others is skipped. */
static void
end_member(struct junit *junit)
{
	junit->in_member = false;
	inflateReset(&junit->gzip);
	if (++junit->members > FILES_MAX)
		refuse(junit, 413, "the gzip stream has more than 100000 files");
	if (junit->document != NULL || junit->filled > 0) {
		parse_slice(junit, true);
		document_free(junit->document);
		junit->document = NULL;
	}
}

static size_t
inflate_some(struct junit *junit, const void *data, size_t size)
{
	z_stream *gzip = &junit->gzip;

	gzip->next_in = data;
	gzip->avail_in = (uInt)size;
	gzip->next_out = (Bytef *)junit->slice + junit->filled;
	gzip->avail_out = (uInt)(JUNIT_SLICE - junit->filled);

	int result = inflate(gzip, Z_NO_FLUSH);

	junit->in_member = true;
	junit->filled = JUNIT_SLICE - gzip->avail_out;
	if (result == Z_STREAM_END)
		end_member(junit);
	else if (result != Z_OK)
		refuse(junit, 400, "the gzip stream is damaged");
	return size - gzip->avail_in;
}

size_t
junit_feed(struct junit *junit, const void *data, size_t size)
{
	size_t used;

	if (size == 0 || junit->faults.status != 0)
		return size;
	if (junit->packing == UNKNOWN) {
		junit->packing = *(const char *)data == GZIP_FIRST_BYTE ? GZIPPED : PLAIN;
		if (junit->packing == GZIPPED &&
		    inflateInit2(&junit->gzip, GZIP_WINDOW_BITS) != Z_OK)
			base_die("out of memory");
	}
	if (junit->packing == GZIPPED) {
		used = inflate_some(junit, data, LESSER(size, JUNIT_SLICE));
	} else {
		used = LESSER(size, JUNIT_SLICE - junit->filled);
		memcpy(junit->slice + junit->filled, data, used);
		junit->filled += used;
	}
	if (junit->filled == JUNIT_SLICE)
		parse_slice(junit, false);
	return junit->faults.status != 0 ? size : used;
}

bool
junit_finish(struct junit *junit)
{
	if (junit->document != NULL || junit->filled > 0 || junit->documents == 0)
		parse_slice(junit, true);
	if (junit->in_member)
		refuse(junit, 400, "the gzip stream is cut short");
	return junit->faults.status == 0;
}

const struct document_faults *
junit_faults(const struct junit *junit)
{
	return &junit->faults;
}

size_t
junit_memory(const struct junit *junit)
{
	return junit->document != NULL ? document_memory(junit->document) : 0;
}
