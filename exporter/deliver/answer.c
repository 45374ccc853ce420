#include "exporter/deliver/answer.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "proto/reply.pb-c.h"

#define WAIT_MAX_MS (3600 * INT64_C(1000))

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
    {0, ANSWER_RETRY},
};

static const struct rule http_statuses[] = {
    {429, ANSWER_RETRY},
    {502, ANSWER_RETRY},
    {503, ANSWER_RETRY},
    {504, ANSWER_RETRY},
    {401, ANSWER_PAUSE, FIX_CREDENTIALS},
    {402, ANSWER_PAUSE, "check the account at the backend"},
    {403, ANSWER_PAUSE, FIX_CREDENTIALS},
    {404, ANSWER_PAUSE, FIX_ENDPOINT},
    {405, ANSWER_PAUSE, FIX_ENDPOINT},
    {407, ANSWER_PAUSE, "check the credentials in proxy_url"},
    {415, ANSWER_PAUSE, "the backend must take protobuf; try compression: none"},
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
	*answer = (struct answer){0};
	judge(answer, failures, code, error);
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

	*answer = (struct answer){
	    .wait_ms = LESSER(GREATER(retry_after_s, 0), WAIT_MAX_MS / 1000) * 1000};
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
