#include "exporter/fetch/headers.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/text.h"
#include "exporter/net/transfer.h"

#define LINE_SIZE 8192
#define NUMBER_MAX INT64_C(1000000000000)
#define UNIX_TIME_LEAST 1000000000

struct curl_slist *
headers_to_send(const struct ci_api *ci_api, const char *token, bool sends_json)
{
	struct buf value = {0};

	buf_printf(&value, "%s%s", ci_api->token_prefix, token);

	struct curl_slist *list = transfer_header(NULL, ci_api->token_header, value.data);

	for (size_t i = 0; i < COUNT(ci_api->headers) && ci_api->headers[i][0] != NULL; i++)
		list = transfer_header(list, ci_api->headers[i][0], ci_api->headers[i][1]);
	buf_free(&value);
	return sends_json ? transfer_header(list, "Content-Type", "application/json") : list;
}

static int64_t
number_at(const char *text)
{
	text += strspn(text, " \t");
	int64_t number = isdigit((unsigned char)text[0]) ? strtoll(text, NULL, 10) : -1;
	return LESSER(number, NUMBER_MAX);
}

/*
 * Only the page number is taken from the link to the next page, so that it cannot lead elsewhere.
 */
static int64_t
linked_page(char *links)
{
	char *next = strstr(links, "rel=\"next\"");

	if (next == NULL)
		return -1;
	*next = '\0';
	for (const char *at = strrchr(links, '<'); at != NULL; at = strpbrk(at + 1, "?&"))
		if (text_after(at + 1, "page=") != NULL)
			return number_at(text_after(at + 1, "page="));
	return -1;
}

/* Some APIs give the seconds until a reset, and others its Unix time. */
static int64_t
reset_at(const char *text)
{
	int64_t reset = number_at(text);

	if (reset >= UNIX_TIME_LEAST)
		return GREATER(reset * 1000 - base_wall_ms(), 0);
	return reset < 0 ? -1 : reset * 1000;
}

static void
read_limit(struct headers_limit *limit, const char *prefix, const char *name, const char *value)
{
	if (prefix == NULL || strncasecmp(name, prefix, strlen(prefix)) != 0)
		return;
	if (strcasecmp(name + strlen(prefix), "remaining") == 0)
		limit->remaining = number_at(value);
	if (strcasecmp(name + strlen(prefix), "reset") != 0)
		return;
	limit->reset_ms = reset_at(value);
	limit->reset_time = number_at(value) >= UNIX_TIME_LEAST ? number_at(value) : 0;
}

void
headers_read(struct headers *headers, const struct ci_api *ci_api, const char *data, size_t size)
{
	char line[LINE_SIZE];

	snprintf(line, sizeof(line), "%.*s", (int)LESSER(size, sizeof(line)), data);
	char *value = strchr(line, ':');
	if (value == NULL)
		return;
	*value++ = '\0';
	if (strcasecmp(line, "x-next-page") == 0 && number_at(value) > 0)
		headers->next_page = number_at(value);
	else if (strcasecmp(line, "link") == 0 && headers->next_page < 0)
		headers->next_page = linked_page(value);
	else if (strcasecmp(line, "date") == 0)
		headers->date = curl_getdate(value, NULL);
	for (size_t i = 0; i < CI_API_LIMITS_MAX; i++)
		read_limit(&headers->limits[i], ci_api->limit_headers[i], line, value);
}

struct headers_limit
headers_tightest(const struct headers *headers)
{
	struct headers_limit tightest = headers->limits[0];

	for (size_t i = 1; i < CI_API_LIMITS_MAX; i++) {
		struct headers_limit other = headers->limits[i];

		if (other.remaining == tightest.remaining ? other.reset_ms > tightest.reset_ms
							  : other.remaining >= 0 &&
			    (tightest.remaining < 0 || other.remaining < tightest.remaining))
			tightest = other;
	}
	if (tightest.reset_time != 0 && headers->date > 0 &&
	    llabs(headers->date - base_wall_ms() / 1000) > HEADERS_CLOCK_SLACK)
		tightest.reset_ms = GREATER(tightest.reset_time - headers->date, 0) * 1000;
	return tightest;
}
