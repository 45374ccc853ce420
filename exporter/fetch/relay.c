#include "exporter/fetch/relay.h"

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/model.h"
#include "common/remark.h"
#include "common/role.h"
#include "common/wire.h"
#include "exporter/fetch/address.h"
#include "exporter/fetch/budget.h"
#include "exporter/fetch/headers.h"
#include "exporter/fetch/installations.h"
#include "exporter/fetch/posting.h"
#include "exporter/fetch/reply.h"
#include "exporter/fetch/request.h"
#include "exporter/net/transfer.h"
#include "proto/tasks.pb-c.h"

#define WINDOW (256 * KIB)
#define STREAM_TIMEOUTS 20 /* a stream may take this many times api.timeout while data flows */
#define THROTTLES_MAX 10
#define WAIT_UNREPORTED_MS 1000

static struct api *apis;
static size_t n_apis;
static struct chan *parser;

static size_t
on_header(char *data, size_t unit, size_t size, void *arg)
{
	struct request *request = arg;

	headers_read(&request->headers, request->api->ci_api, data, size);
	return size;
}

static size_t
on_body(char *data, size_t unit, size_t size, void *arg)
{
	struct request *request = arg;
	Chunk chunk = CHUNK__INIT;

	if (size > reply_size_max(request) - request->passed) {
		request->too_large = true;
		return 0;
	}
	if (request->unacknowledged >= WINDOW) {
		request->paused = true;
		return CURL_WRITEFUNC_PAUSE;
	}
	request->passed += size;
	chunk.refusal = reply_is_refusal(request);
	if (reply_status(request) == 200 || chunk.refusal) {
		chunk.request = request->id;
		chunk.data = (ProtobufCBinaryData){size, (uint8_t *)data};
		request->unacknowledged += size;
		chan_send(parser, API_CHUNK, &chunk);
	}
	return size;
}

static void
start(struct request *request)
{
	request->passed = request->unacknowledged = 0;
	request->paused = request->too_large = false;
	request->headers = HEADERS_NONE;
	curl_easy_setopt(request->transfer.curl, CURLOPT_HTTPHEADER,
	    request->is_redirected ? NULL : request->sent);
	transfer_start(&request->transfer);
}

static bool
follow_redirect(struct request *request)
{
	const char *location = reply_redirect(request);

	if (location == NULL)
		return false;
	request->is_redirected = true;
	curl_easy_setopt(request->transfer.curl, CURLOPT_URL, location);
	start(request);
	return true;
}

static void
conclude(struct request *request, CURLcode result)
{
	Ending ending = ENDING__INIT;
	struct buf reason = {0};

	ending.request = request->id;
	ending.code = reply_judge(&reason, request, result);
	ending.reason = reason.data;
	ending.status = reply_is_throttled(request) ? 429 : (uint32_t)reply_status(request);
	ending.redirected = request->is_redirected;
	ending.next_page = GREATER(request->headers.next_page, 0);
	chan_send(parser, API_ENDING, &ending);
	request->id = 0;
	buf_free(&reason);
}

/*
 * An App's token may have been revoked (401) or suspended (403), or the repository may have moved
 * (404). So such an answer is held back, once, until the installation has been looked up again.
 */
static bool
doubt(struct request *request)
{
	long status = reply_status(request);

	if (request->api->app == NULL || request->is_redirected || request->has_doubted ||
	    reply_is_throttled(request))
		return false;
	if (status == 401 || status == 403)
		installations_doubt_token(request->api->app, request->token_serial);
	else if (status == 404 && request->subject.repository[0] != '\0')
		request->subject.moved_at = base_steady_ms();
	else
		return false;
	request->has_doubted = true;
	request->doubted = status;
	return true;
}

static void
on_done(struct transfer *transfer, CURLcode result)
{
	struct request *request = transfer->owner;
	long status = reply_status(request);
	bool throttled = reply_is_throttled(request);

	/* If the limit applies beyond the optional route, the next request will run into it. */
	if (!request->is_redirected && (!request->is_optional || status == 200))
		budget_note(
		    request->budget, throttled, &request->headers, reply_retry_after(request));
	if (request->is_write)
		budget_pause(request->budget, request->api->ci_api->write_gap_ms);
	base_arm(request->api->timer, 0);
	if (throttled && !request->is_optional && ++request->throttles < THROTTLES_MAX)
		return;
	if (result != CURLE_OK || (!follow_redirect(request) && !doubt(request)))
		conclude(request, result);
}

/* Frees the slot, so that other owners' requests do not wait with this one. */
static void
hand_back(struct request *request, const struct installations_access *access)
{
	Ending ending = ENDING__INIT;
	Delay delay = DELAY__INIT;

	delay.ms = access->delay;
	delay.needs_operator = access->needs_operator;
	ending.request = request->id;
	ending.code = access->code;
	ending.reason = (char *)access->reason;
	ending.delay = access->code == DONE__CODE__WAITING ? &delay : NULL;
	chan_send(parser, API_ENDING, &ending);
	request->id = 0;
}

static void
hand_back_throttled(struct request *request)
{
	const struct installations_subject *subject = &request->subject;
	struct buf reason = {0};

	buf_printf(&reason, "the App's rate limit is reached for %s",
	    subject->owner[0] != '\0' ? subject->owner : subject->repository);
	hand_back(request,
	    &(struct installations_access){.code = DONE__CODE__WAITING,
		.reason = reason.data,
		.delay = budget_held_ms(request->budget)});
	buf_free(&reason);
}

static struct installations_access
access_for(const struct request *request)
{
	struct api *api = request->api;

	if (api->app != NULL)
		return installations_access(api->app, &request->subject);
	return (struct installations_access){ACCESS_GRANTED,
	    api->comments ? api->receiver->comment_token : api->receiver->api_token,
	    .budget = &api->budget};
}

static bool
is_in_use(const struct api *api, const struct budget *budget)
{
	for (const struct request *r = api->requests; r < api->requests + WIRE_QUERIES_MAX; r++)
		if (r->transfer.running && !r->is_redirected && r->budget == budget)
			return true;
	return false;
}

/* Returns the milliseconds for which its budget makes it wait, or 0. */
static int64_t
try_start(struct request *request)
{
	struct api *api = request->api;
	struct installations_access access = access_for(request);

	if (access.state == ACCESS_REFUSED)
		hand_back(request, &access);
	if (access.state != ACCESS_GRANTED)
		return 0;
	if (request->doubted == 403 ||
	    (request->doubted == 404 && access.budget == request->budget)) {
		conclude(request, CURLE_OK);
		return 0;
	}
	request->doubted = 0;
	request->budget = access.budget;
	if (request->was_throttled)
		budget_note(request->budget, true, &HEADERS_NONE, 0);
	request->was_throttled = false;
	if (api->app != NULL && budget_held_ms(request->budget) > BUDGET_BRIEF_MS) {
		hand_back_throttled(request);
		return 0;
	}
	if (request->budget->scarce && is_in_use(api, request->budget))
		return 0;

	int64_t wait = budget_spend(request->budget);

	if (wait > 0)
		return wait;
	curl_slist_free_all(request->sent);
	request->sent = headers_to_send(api->ci_api, access.token, api->comments);
	request->token_serial = access.token_serial;
	start(request);
	return 0;
}

static struct request *
waiting_after(struct api *api, uint64_t id)
{
	struct request *next = NULL;

	for (struct request *r = api->requests; r < api->requests + WIRE_QUERIES_MAX; r++)
		if (r->id > id && !r->transfer.running && (next == NULL || r->id < next->id))
			next = r;
	return next;
}

static void
report_throttle(const struct request *request, int64_t wait)
{
	Throttle throttle = THROTTLE__INIT;

	throttle.receiver = request->api->receiver->name;
	throttle.comments = request->api->comments;
	throttle.ms = wait;
	throttle.by_server = budget_held_ms(request->budget) > 0;
	chan_send(parser, API_THROTTLE, &throttle);
}

/* Oldest first. */
static void
start_waiting(evutil_socket_t unused, short what, void *arg)
{
	struct api *api = arg;
	const struct request *first = NULL;
	int64_t soonest = INT64_MAX;
	uint64_t last = 0;

	for (struct request *next; (next = waiting_after(api, last)) != NULL;) {
		last = next->id;

		int64_t wait = try_start(next);

		if (wait > 0 && wait < soonest) {
			soonest = wait;
			first = next;
		}
	}
	if (first == NULL)
		return;
	if (soonest > WAIT_UNREPORTED_MS)
		report_throttle(first, soonest);
	base_arm(api->timer, LESSER(soonest, WIRE_THROTTLE_REPEAT_MS));
}

static struct request *
find(struct api *api, uint64_t id)
{
	for (struct request *r = api->requests; r < api->requests + WIRE_QUERIES_MAX; r++)
		if (r->id == id)
			return r;
	return NULL;
}

static struct api *
api_for(const Query *query)
{
	for (struct api *api = apis; api < apis + n_apis; api++)
		if (model_same(api->receiver->name, query->receiver) &&
		    api->comments == ci_api_is_for_comments(query->kind))
			return api;
	return NULL;
}

static bool
decline(const Query *query, Done__Code code, const char *reason)
{
	Ending ending = ENDING__INIT;

	ending.request = query->request;
	ending.code = code;
	ending.reason = (char *)reason;
	chan_send(parser, API_ENDING, &ending);
	return true;
}

static bool
on_query(struct chan *chan, void *message)
{
	Query *query = message;
	struct api *api = api_for(query);
	struct request *request = api != NULL ? find(api, 0) : NULL;
	struct buf url = {0};

	if (api == NULL) /* in a reload, the parser may be ahead or behind */
		return decline(query, DONE__CODE__WAITING, "");
	if (request == NULL || query->request == 0)
		return false;

	const char *refusal = api->comments ? posting_aim(api->receiver, query) : NULL;

	if (refusal != NULL)
		return decline(query, DONE__CODE__GONE, refusal);

	if (api->app != NULL && query->kind == QUERY__KIND__COMMENT_AUTHOR)
		return decline(query, DONE__CODE__REFUSED, "an App is no user");

	const struct ci_api_route *route =
	    api->app == NULL || installations_subject_of(&request->subject, query)
	    ? address_of(&url, api->receiver, query)
	    : NULL;

	if (route == NULL)
		return decline(query, DONE__CODE__GONE, "the API has no address for such a name");
	request->was_throttled = query->throttled;
	request->doubted = 0;
	request->has_doubted = false;
	request->route = route;
	request->is_by_name = query->project_id[0] == '\0';
	request->is_redirected = false;
	request->id = query->request;
	request->is_log = query->kind == QUERY__KIND__LOG;
	request->is_stream = request->is_log || query->kind == QUERY__KIND__JOB_TESTS ||
	    query->kind == QUERY__KIND__PIPELINE_TESTS;
	request->is_write = route->method != NULL && route->graphql == NULL;
	request->is_optional = query->kind == QUERY__KIND__GRAPH;
	request->throttles = 0;
	curl_easy_setopt(request->transfer.curl, CURLOPT_URL, url.data);
	curl_easy_setopt(request->transfer.curl, CURLOPT_TIMEOUT_MS,
	    (long)api->receiver->api_timeout * (request->is_stream ? STREAM_TIMEOUTS : 1));
	if (api->comments)
		posting_prepare(request->transfer.curl, route, query->remark);
	log_debug("%s %s", route->method != NULL ? route->method : "GET", url.data);
	buf_free(&url);
	base_arm(request->api->timer, 0);
	return true;
}

static bool
on_credit(struct chan *chan, void *message)
{
	const Credit *credit = message;
	struct request *request = NULL;

	for (size_t i = 0; i < n_apis && request == NULL && credit->request != 0; i++)
		request = find(&apis[i], credit->request);
	if (request == NULL)
		return true;
	request->unacknowledged -= LESSER(credit->bytes, request->unacknowledged);
	if (request->paused && request->unacknowledged <= WINDOW / 2) {
		request->paused = false;
		curl_easy_pause(request->transfer.curl, CURLPAUSE_CONT);
	}
	return true;
}

static void
on_closed(struct chan *chan)
{
	for (struct api *api = apis; api < apis + n_apis; api++) {
		for (struct request *r = api->requests; r < api->requests + WIRE_QUERIES_MAX; r++) {
			transfer_stop(&r->transfer);
			r->id = 0;
		}
	}
	parser = NULL;
}

void
relay_accept(enum role peer, uint32_t id, int fd)
{
	static const struct chan_handler handlers[] = {
	    {API_QUERY, &query__descriptor, WIRE_SMALL + REMARK_SIZE_MAX, on_query},
	    {API_CREDIT, &credit__descriptor, WIRE_SMALL, on_credit},
	    {0},
	};
	static const struct chan_spec spec = {"parser", handlers, false, on_closed};

	if (parser != NULL)
		chan_close(parser);
	on_closed(NULL);
	parser = chan_open(role_loop, fd, &spec, NULL);
}

static void
open_api(struct api *api, const Receiver *receiver, bool comments)
{
	struct transfer_trust trust = {receiver->api_ca, "", "", receiver->api_proxy};

	api->receiver = api->budget.receiver = receiver;
	api->ci_api = ci_api_of(receiver->system);
	api->comments = comments;
	api->timer = evtimer_new(role_loop, start_waiting, api);
	if (comments ? receiver->comment_app : receiver->api_app)
		api->app = installations_open(receiver, comments, api->timer);
	for (struct request *r = api->requests; r < api->requests + WIRE_QUERIES_MAX; r++) {
		r->api = api;
		r->transfer = (struct transfer){.done = on_done, .owner = r};
		transfer_init(&r->transfer, &trust);
		CURL *curl = r->transfer.curl;
		/* Over HTTP/2, libcurl buffers what arrives for a paused transfer. */
		curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
		curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
		curl_easy_setopt(curl, CURLOPT_HEADERDATA, r);
		curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
		curl_easy_setopt(curl, CURLOPT_WRITEDATA, r);
		curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
		curl_easy_setopt(
		    curl, CURLOPT_LOW_SPEED_TIME, (long)(receiver->api_timeout / 1000));
	}
}

void
relay_setup(void)
{
	apis = base_calloc(2 * role_config->n_receivers, sizeof(*apis));
	for (size_t i = 0; i < role_config->n_receivers; i++) {
		if (role_config->receivers[i]->uses_api)
			open_api(&apis[n_apis++], role_config->receivers[i], false);
		if (role_config->receivers[i]->comments)
			open_api(&apis[n_apis++], role_config->receivers[i], true);
	}
}
