#include "exporter/fetch/reply.h"

#include <string.h>

#include "common/base.h"
#include "common/text.h"

#define JSON_MAX (16 * MIB)
#define REFUSAL_MAX (64 * KIB)
#define STREAM_MAX (128 * MIB) /* of a log or a test report, which the parser never holds whole */

long
reply_status(const struct request *request)
{
	long status = 0;

	curl_easy_getinfo(request->transfer.curl, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

int64_t
reply_retry_after(const struct request *request)
{
	curl_off_t seconds = 0;

	curl_easy_getinfo(request->transfer.curl, CURLINFO_RETRY_AFTER, &seconds);
	return seconds;
}

bool
reply_is_throttled(const struct request *request)
{
	long status = reply_status(request);

	return !request->is_redirected &&
	    (status == 429 ||
		(status == 403 && request->api->ci_api->throttles_by_403 &&
		    (headers_tightest(&request->headers).remaining == 0 ||
			reply_retry_after(request) > 0)));
}

size_t
reply_size_max(const struct request *request)
{
	return request->is_stream ? STREAM_MAX : JSON_MAX;
}

/* Only the body of a 403 tells whether it is about the token or about one project. */
bool
reply_is_refusal(const struct request *request)
{
	return reply_status(request) == 403 && request->passed <= REFUSAL_MAX &&
	    !request->is_redirected && !reply_is_throttled(request);
}

/* The new address is itself a credential, and so is neither logged nor sent in the clear. */
const char *
reply_redirect(const struct request *request)
{
	char *location = NULL;

	curl_easy_getinfo(request->transfer.curl, CURLINFO_REDIRECT_URL, &location);
	if (!request->route->redirects || request->is_redirected || location == NULL ||
	    (text_after(location, "https://") == NULL &&
		text_after(request->api->receiver->api_url, "https://") != NULL))
		return NULL;
	return location;
}

struct verdict {
	long first, last; /* statuses; 0 ends a table */
	Done__Code code;
	const char *advice;
	const char *detail; /* or NULL */
};

static const struct verdict *
verdict_for(const struct verdict *verdicts, long status)
{
	for (; verdicts->first != 0; verdicts++)
		if (status >= verdicts->first && status <= verdicts->last)
			return verdicts;
	return NULL;
}

/* Not for a redirected request, whose address is a credential. The query is long, and is left out.
 */
static void
name_request(struct buf *reason, const struct request *request)
{
	char *url = "";

	curl_easy_getinfo(request->transfer.curl, CURLINFO_EFFECTIVE_URL, &url);
	buf_printf(reason, "%s %.*s",
	    request->route->method != NULL ? request->route->method : "GET", (int)strcspn(url, "?"),
	    url);
}

static Done__Code
judge_status(struct buf *reason, const struct request *request, long status)
{
	const struct api *api = request->api;
	const struct ci_api *ci_api = api->ci_api;
	const struct verdict for_comments[] = {
	    {200, 201, DONE__CODE__FINISHED, ""},
	    {300, 399, DONE__CODE__GONE, "the project has moved, or api.url is wrong"},
	    {401, 401, DONE__CODE__STALLED, "comments.token is wrong, expired or revoked"},
	    {403, 403, DONE__CODE__REFUSED, ci_api->comment_advice},
	    {404, 404, DONE__CODE__GONE, "it was deleted, or comments.token may not see it",
		ci_api->hidden_advice},
	    {405, 405, DONE__CODE__GONE, "the project has moved, or a proxy forbids writing"},
	    {410, 410, DONE__CODE__GONE, ""},
	    {0},
	};
	const struct verdict for_reading[] = {
	    {200, 200, DONE__CODE__FINISHED, ""},
	    {300, 399, DONE__CODE__FAILED, "redirects are not followed; is api.url right?"},
	    {401, 401, DONE__CODE__STALLED, "api.token is wrong, expired or revoked"},
	    {403, 403, DONE__CODE__REFUSED, ci_api->refusal_advice},
	    {404, 404, DONE__CODE__GONE,
		request->is_by_name ? "the name or api.url is wrong, or api.token may not see it"
				    : "it was deleted, or api.token may not see it",
		ci_api->hidden_advice},
	    {410, 410, DONE__CODE__GONE, ""},
	    {0},
	};
	const struct verdict for_app[] = {
	    {401, 401, DONE__CODE__FAILED, "the App's token is refused even when new"},
	    {403, 403, DONE__CODE__REFUSED,
		api->comments ? "the conversation is locked, or the App may not write there"
			      : "the App may not read Actions there"},
	    {404, 404, DONE__CODE__GONE,
		request->is_by_name ? "the name is wrong, or the App is not given that repository"
				    : "it was deleted, or the App is not given that repository"},
	    {0},
	};
	static const struct verdict unexpected = {.code = DONE__CODE__FAILED, .advice = ""};
	const struct verdict *verdict = api->app != NULL ? verdict_for(for_app, status) : NULL;

	if (verdict == NULL)
		verdict = verdict_for(api->comments ? for_comments : for_reading, status);
	if (verdict == NULL)
		verdict = &unexpected;
	buf_printf(reason, "%s answered %ld", ci_api->title, status);
	if (verdict->code != DONE__CODE__STALLED) { /* which any request would be */
		buf_puts(reason, " to ");
		name_request(reason, request);
	}
	if (verdict->advice[0] != '\0')
		buf_printf(reason, ": %s", verdict->advice);
	if (verdict->detail != NULL)
		buf_printf(reason, " (%s)", verdict->detail);
	return verdict->code;
}

/* The redirect's host gets no token, and its failures block only logs and test reports. */
static Done__Code
judge_redirected(struct buf *reason, const struct request *request, CURLcode result)
{
	long status = reply_status(request);

	buf_printf(reason, "the host of %s's %s ", request->api->ci_api->title,
	    request->is_log ? "logs" : "artifacts");
	if (result != CURLE_OK && !request->too_large) {
		buf_printf(reason, "failed: %s", transfer_error(&request->transfer, result));
		return DONE__CODE__FAILED;
	}
	buf_printf(reason, "answered %ld", status);
	return status == 200 ? DONE__CODE__FINISHED : DONE__CODE__FAILED;
}

Done__Code
reply_judge(struct buf *reason, const struct request *request, CURLcode result)
{
	long status = reply_status(request), sent = 0;
	const struct ci_api *ci_api = request->api->ci_api;

	/* The start of an oversized log is still of use. */
	if (request->too_large && !request->is_log && status == 200) {
		buf_printf(reason, "%s's answer is over %zu MiB", ci_api->title,
		    reply_size_max(request) / MIB);
		return DONE__CODE__GONE;
	}
	if (request->is_redirected)
		return judge_redirected(reason, request, result);
	if (reply_is_throttled(request)) {
		buf_printf(
		    reason, "%s answered %ld: its rate limit does not lift", ci_api->title, status);
		return DONE__CODE__STALLED;
	}
	if (result == CURLE_OK || request->too_large)
		return judge_status(reason, request, status);
	curl_easy_getinfo(request->transfer.curl, CURLINFO_REQUEST_SIZE, &sent);
	buf_printf(reason, sent > 0 ? "%s did not answer in full to " : "%s cannot be reached",
	    ci_api->title);
	if (sent > 0)
		name_request(reason, request);
	buf_printf(reason, ": %s", transfer_error(&request->transfer, result));
	return sent > 0 ? DONE__CODE__FAILED : DONE__CODE__STALLED;
}
