/* The headers that the fetcher sends, and the few numbers that it reads from an answer's. */
#pragma once

#include <curl/curl.h>
#include <stddef.h>
#include <stdint.h>

#include "common/ci_api.h"

#define HEADERS_CLOCK_SLACK 30 /* seconds that a Date may be off with no clock wrong */

/* Each is -1 where absent. */
struct headers {
	int64_t next_page;
	struct headers_limit {
		int64_t remaining;
		int64_t reset_ms; /* from now */
		int64_t reset_time; /* Unix seconds, if it was sent in that form; else 0 */
	} limits[CI_API_LIMITS_MAX];
	int64_t date; /* Unix seconds */
};

#define HEADERS_NONE ((struct headers){-1, {{-1, -1}, {-1, -1}}, -1})

/* The caller frees the list. */
struct curl_slist *headers_to_send(const struct ci_api *, const char *token, bool sends_json);

void headers_read(struct headers *, const struct ci_api *, const char *data, size_t size);
/* The limit with the fewest requests left; of several, the one that resets last. */
struct headers_limit headers_tightest(const struct headers *);
