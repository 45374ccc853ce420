#include "exporter/fetch/errand.h"

#include <event2/event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/bearer.h"
#include "common/log.h"
#include "common/role.h"
#include "common/text.h"
#include "common/wire.h"
#include "proto/signer.pb-c.h"

#define PEER_PATIENCE_MS (2 * (int64_t)ROLE_HANDOVER_MS)

static SLIST_HEAD(, errand) errands;
static struct role_link signer, minter;
static uint64_t last_serial;

const char *
errand_key(const struct errand *errand)
{
	return errand->comments ? "comments.app" : "api.app";
}

static long
status_of(const struct errand *errand)
{
	long status = 0;

	curl_easy_getinfo(errand->transfer.curl, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static void
finish(struct errand *errand, const struct errand_outcome *outcome)
{
	errand->stage = ERRAND_IDLE;
	event_del(errand->timer);
	buf_free(&errand->body);
	errand->done(errand->owner, outcome);
}

static void PRINTF(3, 4) fail(struct errand *errand, Done__Code code, const char *format, ...)
{
	char reason[400];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	finish(errand, &(struct errand_outcome){code, reason});
}

static void
answer(struct errand *errand, const AppReading *reading)
{
	finish(errand,
	    &(struct errand_outcome){DONE__CODE__FINISHED, "", status_of(errand), reading,
		base_wall_ms() + errand->clock_offset * 1000});
}

static void
ask_peer(struct errand *errand)
{
	JwtOrder order = JWT_ORDER__INIT;
	AppReply reply = APP_REPLY__INIT;

	order.serial = reply.serial = errand->serial = ++last_serial;
	order.receiver = errand->receiver->name;
	order.comments = errand->comments;
	order.clock_offset = errand->clock_offset;
	reply.body = (ProtobufCBinaryData){errand->body.length, (uint8_t *)errand->body.data};
	if (errand->stage == ERRAND_SIGNING && signer.chan != NULL)
		chan_send(signer.chan, SIGNER_JWT, &order);
	else if (errand->stage == ERRAND_READING && minter.chan != NULL)
		chan_send(minter.chan, MINTER_READ, &reply);
}

/* A restarted peer is sent the requests that its predecessor left unanswered. */
static void
ask_peers_again(void)
{
	struct errand *errand;

	SLIST_FOREACH(errand, &errands, entry)
	ask_peer(errand);
}

static void
await_peer(struct errand *errand, bool is_signer)
{
	errand->stage = is_signer ? ERRAND_SIGNING : ERRAND_READING;
	base_arm(errand->timer, PEER_PATIENCE_MS);
	ask_peer(errand);
}

static void
pace(struct errand *errand)
{
	buf_free(&errand->body);
	errand->stage = ERRAND_PACING;
	base_arm(errand->timer, 0);
}

static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	struct errand *errand = arg;

	if (errand->stage != ERRAND_PACING) {
		fail(errand, DONE__CODE__STALLED, "the %s process does not answer",
		    errand->stage == ERRAND_SIGNING ? "signer" : "minter");
		return;
	}

	int64_t wait = budget_spend(&errand->budget);

	if (budget_held_ms(&errand->budget) > BUDGET_BRIEF_MS)
		fail(errand, DONE__CODE__WAITING, "the rate limit of %s itself is reached",
		    errand_key(errand));
	else if (wait > 0)
		base_arm(errand->timer, wait);
	else
		await_peer(errand, true);
}

static struct errand *
awaiting(uint64_t serial, bool is_signer)
{
	struct errand *errand;

	SLIST_FOREACH(errand, &errands, entry)
	if (errand->serial == serial &&
	    errand->stage == (is_signer ? ERRAND_SIGNING : ERRAND_READING))
		break;
	return errand;
}

static bool
on_jwt(struct chan *chan, void *message)
{
	const Jwt *jwt = message;
	struct errand *errand = awaiting(jwt->serial, true);

	if (errand == NULL)
		return true;
	if (!bearer_is_valid(jwt->text)) {
		fail(errand, DONE__CODE__STALLED, "the signer cannot sign with %s.key_file",
		    errand_key(errand));
		return true;
	}
	event_del(errand->timer);
	errand->stage = ERRAND_ASKING;
	errand->headers = HEADERS_NONE;
	curl_slist_free_all(errand->sent);
	errand->sent = headers_to_send(ci_api_of(errand->receiver->system), jwt->text, true);
	curl_easy_setopt(errand->transfer.curl, CURLOPT_HTTPHEADER, errand->sent);
	transfer_start(&errand->transfer);
	return true;
}

static bool
on_reading(struct chan *chan, void *message)
{
	const AppReading *reading = message;
	struct errand *errand = awaiting(reading->serial, false);

	if (reading->token[0] != '\0' && !bearer_is_valid(reading->token))
		return false;
	if (errand != NULL && status_of(errand) == 403 && reading->throttled) {
		budget_note(&errand->budget, true, &HEADERS_NONE, 0);
		pace(errand);
	} else if (errand != NULL) {
		answer(errand, reading);
	}
	return true;
}

/* Returns whether the clock offset differs from the one that the last JWT used. */
static bool
learn_clock(struct errand *errand)
{
	if (errand->headers.date <= 0)
		return false;

	int64_t offset = errand->headers.date - base_wall_ms() / 1000;
	bool differs = llabs(offset - errand->clock_offset) > HEADERS_CLOCK_SLACK;

	if (differs && llabs(offset) > HEADERS_CLOCK_SLACK)
		log_limited(LOG_LEVEL_WARN, "this host's clock is %s %s GitHub's",
		    text_duration((double)llabs(offset)).text, offset > 0 ? "behind" : "ahead of");
	errand->clock_offset = offset;
	return differs;
}

static void
on_unauthorized(struct errand *errand, bool clock_differs)
{
	const char *key = errand_key(errand);

	if (llabs(errand->clock_offset) > WIRE_CLOCK_OFFSET_MAX) {
		fail(errand, DONE__CODE__STALLED,
		    "GitHub answered 401: this host's clock is over an hour %s GitHub's",
		    errand->clock_offset > 0 ? "behind" : "ahead of");
	} else if (clock_differs && !errand->is_second_try) {
		errand->is_second_try = true;
		pace(errand);
	} else {
		fail(errand, DONE__CODE__STALLED,
		    "GitHub answered 401: %s.key_file is not a key of the App that %s.id names, "
		    "or was deleted there",
		    key, key);
	}
}

static void
on_done(struct transfer *transfer, CURLcode result)
{
	static const AppReading unread = APP_READING__INIT;
	struct errand *errand = transfer->owner;
	long status = status_of(errand);
	curl_off_t retry_after = 0;

	if (result != CURLE_OK) {
		fail(errand, status == 0 ? DONE__CODE__STALLED : DONE__CODE__FAILED,
		    "GitHub %s: %s", status == 0 ? "cannot be reached" : "did not answer in full",
		    result == CURLE_WRITE_ERROR ? "its answer about the App is too large"
						: transfer_error(transfer, result));
		return;
	}
	curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &retry_after);

	bool clock_differs = learn_clock(errand);
	bool throttled = status == 429 ||
	    (status == 403 &&
		(headers_tightest(&errand->headers).remaining == 0 || retry_after > 0));

	budget_note(&errand->budget, throttled, &errand->headers, retry_after);
	if (throttled)
		fail(errand, DONE__CODE__WAITING, "the rate limit of %s itself is reached",
		    errand_key(errand));
	else if (status == 401)
		on_unauthorized(errand, clock_differs);
	else if (status == 200 || status == 201 || status == 403)
		await_peer(errand, false);
	else
		answer(errand, &unread);
}

static size_t
on_header(char *data, size_t unit, size_t size, void *arg)
{
	struct errand *errand = arg;

	headers_read(&errand->headers, ci_api_of(errand->receiver->system), data, size);
	return size;
}

static size_t
on_body(char *data, size_t unit, size_t size, void *arg)
{
	struct errand *errand = arg;

	if (size > WIRE_APP_REPLY_MAX - errand->body.length)
		return 0;
	buf_add(&errand->body, data, size);
	return size;
}

void
errand_start(struct errand *errand, const char *path, const char *json)
{
	CURL *curl = errand->transfer.curl;
	struct buf url = {0};

	buf_printf(&url, "%s%s", errand->receiver->api_url, path);
	log_debug("%s %s", json != NULL ? "POST" : "GET", url.data);
	curl_easy_setopt(curl, CURLOPT_URL, url.data);
	buf_free(&url);
	if (json != NULL)
		curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, json);
	else
		curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
	errand->is_second_try = false;
	pace(errand);
}

static void
link_peers(void)
{
	static const struct chan_handler from_signer[] = {
	    {SIGNER_JWT, &jwt__descriptor, WIRE_SMALL, on_jwt}, {0}};
	static const struct chan_handler from_minter[] = {
	    {MINTER_READ, &app_reading__descriptor, WIRE_SMALL, on_reading}, {0}};

	signer = (struct role_link){ROLE_SIGNER, from_signer, .up = ask_peers_again};
	minter = (struct role_link){ROLE_MINTER, from_minter, .up = ask_peers_again};
	role_link(&signer);
	role_link(&minter);
}

void
errand_init(struct errand *errand)
{
	const Receiver *receiver = errand->budget.receiver = errand->receiver;
	struct transfer_trust trust = {receiver->api_ca, "", "", receiver->api_proxy};

	if (SLIST_EMPTY(&errands))
		link_peers();
	SLIST_INSERT_HEAD(&errands, errand, entry);
	errand->timer = evtimer_new(role_loop, on_timer, errand);
	errand->transfer = (struct transfer){.done = on_done, .owner = errand};
	transfer_init(&errand->transfer, &trust);

	CURL *curl = errand->transfer.curl;

	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)receiver->api_timeout);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, errand);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, errand);
}
