#include "exporter/deliver/answer.h"

#include <stdio.h>
#include <string.h>

#include "common/arena.h"
#include "common/codec.h"
#include "common/text.h"
#include "proto/reply.pb-c.h"

#define FIX_CREDENTIALS "check this exporter's headers"
#define FIX_ENDPOINT "check this exporter's endpoint"

struct rule {
	long code; /* 0 ends a table, and gives its default */
	enum answer_kind kind;
	const char *fix;
};

static const struct rule failures[] = {
    {CURLE_PEER_FAILED_VERIFICATION, ANSWER_PAUSE,
	"check the backend's certificate, and tls.ca_file"},
    {CURLE_SSL_CACERT_BADFILE, ANSWER_PAUSE,
	"install the system's CA certificates, or set tls.ca_file"},
    {CURLE_SSL_CERTPROBLEM, ANSWER_PAUSE, "check tls.cert_file and tls.key_file"},
    {CURLE_URL_MALFORMAT, ANSWER_PAUSE, FIX_ENDPOINT},
    {CURLE_UNSUPPORTED_PROTOCOL, ANSWER_PAUSE, FIX_ENDPOINT},
    {CURLE_OPERATION_TIMEDOUT, ANSWER_RETRY_LESS},
    /* A server's early refusal of a large request can reach libcurl as a bare reset. */
    {CURLE_SEND_ERROR, ANSWER_RETRY_LESS},
    {CURLE_RECV_ERROR, ANSWER_RETRY_LESS},
    {CURLE_GOT_NOTHING, ANSWER_RETRY_LESS},
    {CURLE_HTTP2, ANSWER_RETRY_LESS},
    {CURLE_HTTP2_STREAM, ANSWER_RETRY_LESS},
    {0, ANSWER_RETRY},
};

static const struct rule http_statuses[] = {
    {429, ANSWER_RETRY},
    {502, ANSWER_RETRY_LESS},
    {503, ANSWER_RETRY},
    {504, ANSWER_RETRY_LESS},
    {401, ANSWER_PAUSE, FIX_CREDENTIALS},
    {402, ANSWER_PAUSE, "check the account at the backend"},
    {403, ANSWER_PAUSE, FIX_CREDENTIALS},
    {404, ANSWER_PAUSE, FIX_ENDPOINT},
    {405, ANSWER_PAUSE, FIX_ENDPOINT},
    {407, ANSWER_PAUSE, "check the credentials in proxy_url"},
    {415, ANSWER_PAUSE, "the backend must take protobuf; try compression: none"},
    {0, ANSWER_REFUSED},
};

#define GRPC_RESOURCE_EXHAUSTED 8
#define RETRY_INFO "type.googleapis.com/google.rpc.RetryInfo"

static const struct rule grpc_statuses[] = {
    {1, ANSWER_RETRY_LESS}, /* CANCELLED */
    {4, ANSWER_RETRY_LESS}, /* DEADLINE_EXCEEDED */
    {10, ANSWER_RETRY}, /* ABORTED */
    {11, ANSWER_RETRY}, /* OUT_OF_RANGE */
    {14, ANSWER_RETRY}, /* UNAVAILABLE */
    {15, ANSWER_RETRY}, /* DATA_LOSS */
    {5, ANSWER_PAUSE, FIX_ENDPOINT}, /* NOT_FOUND */
    {7, ANSWER_PAUSE, FIX_CREDENTIALS}, /* PERMISSION_DENIED */
    {12, ANSWER_PAUSE, FIX_ENDPOINT " and compression"}, /* UNIMPLEMENTED */
    {16, ANSWER_PAUSE, FIX_CREDENTIALS}, /* UNAUTHENTICATED */
    {0, ANSWER_REFUSED},
};

static void
judge(struct answer *answer, const struct rule *rule, long code, const char *cause)
{
	while (rule->code != 0 && rule->code != code)
		rule++;
	answer->kind = rule->kind;
	snprintf(answer->text, sizeof(answer->text), "%.380s%s%s", cause, rule->fix ? "; " : "",
	    rule->fix ? rule->fix : "");
}

void
answer_from_failure(struct answer *answer, CURLcode code, const char *error)
{
	static const struct rule alert[] = {
	    {0, ANSWER_PAUSE, "check tls.cert_file and tls.key_file"}};

	*answer = (struct answer){0};
	/* libcurl has no code for a refused client certificate, only OpenSSL's message. */
	judge(answer,
	    strstr(error, " alert ") != NULL &&
		    (strstr(error, "certificate") != NULL || strstr(error, "unknown ca") != NULL)
		? alert
		: failures,
	    code, error);
}

static void
read_success(struct answer *answer, const char *body, size_t size)
{
	struct arena arena = {0};
	const Reply__Export *export = arena_unpack(&arena, &reply__export__descriptor, body, size);

	answer->kind = ANSWER_DELIVERED;
	if (export != NULL && export->partial_success != NULL) {
		answer->rejected = GREATER(export->partial_success->rejected, 0);
		snprintf(answer->text, sizeof(answer->text), "%s",
		    export->partial_success->error_message);
	}
	arena_free(&arena);
}

void
answer_from_http(struct answer *answer, long status, int64_t retry_after_s, const struct buf *body)
{
	static const struct rule redirect[] = {
	    {0, ANSWER_PAUSE, "redirects are not followed, so " FIX_ENDPOINT}};
	struct arena arena = {0};

	*answer = (struct answer){.wait_ms = answer_wait_ms(retry_after_s)};
	if (status / 100 == 2) {
		read_success(answer, body->data, body->length);
		return;
	}
	const Reply__Status *detail =
	    arena_unpack(&arena, &reply__status__descriptor, body->data, body->length);
	const char *message = detail != NULL ? detail->message : "";
	judge(answer, status / 100 == 3 ? redirect : http_statuses, status,
	    arena_printf(&arena, "HTTP %ld%s%s", status, message[0] != '\0' ? ": " : "", message));
	arena_free(&arena);
}

/* The delay that a RetryInfo asks for, or -1. */
static int64_t
retry_info_ms(struct arena *arena, const char *base64)
{
	ProtobufCBinaryData packed = codec_unbase64(arena, base64);
	const Reply__Status *status =
	    arena_unpack(arena, &reply__status__descriptor, packed.data, packed.len);

	for (size_t i = 0; status != NULL && i < status->n_details; i++) {
		const Reply__Status__Any *any = status->details[i];
		const Reply__RetryInfo *info = arena_unpack(
		    arena, &reply__retry_info__descriptor, any->value.data, any->value.len);

		if (strcmp(any->type_url, RETRY_INFO) != 0 || info == NULL)
			continue;
		if (info->retry_delay == NULL)
			return 0;
		return answer_wait_ms(info->retry_delay->seconds) +
		    (GREATER(info->retry_delay->nanos, 0) + NS_PER_MS - 1) / NS_PER_MS;
	}
	return -1;
}

void
answer_from_grpc(struct answer *answer, long http_status, const struct answer_trailers *trailers,
    const struct buf *body)
{
	static const struct rule not_grpc[] = {
	    {0, ANSWER_PAUSE, "it may not be gRPC, so " FIX_ENDPOINT}};
	struct arena arena = {0};

	*answer = (struct answer){0};
	if (!trailers->present && http_status / 100 == 2) {
		judge(answer, not_grpc, 0, "the reply has no grpc-status");
	} else if (!trailers->present) {
		answer_from_http(answer, http_status, 0, &(struct buf){0});
	} else if (trailers->status == 0) {
		read_success(answer, body->data, body->length);
	} else {
		const char *message =
		    codec_unpercent(&arena, buf_text(&trailers->message), trailers->message.length);
		int64_t wait_ms = retry_info_ms(&arena, buf_text(&trailers->details));

		judge(answer, grpc_statuses, trailers->status,
		    arena_printf(&arena, "gRPC status %ld: %s", trailers->status,
			message != NULL ? message : buf_text(&trailers->message)));
		if (trailers->status == GRPC_RESOURCE_EXHAUSTED && wait_ms >= 0)
			answer->kind = ANSWER_RETRY;
		answer->wait_ms = GREATER(wait_ms, 0);
	}
	arena_free(&arena);
}

int64_t
answer_wait_ms(int64_t seconds)
{
	return LESSER(GREATER(seconds, 0), ANSWER_WAIT_MAX_MS / 1000) * 1000;
}
