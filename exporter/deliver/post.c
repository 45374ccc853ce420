#include "exporter/deliver/post.h"

#include <libdeflate.h>
#include <string.h>
#include <strings.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/destination.h"
#include "common/log.h"
#include "common/metric.h"
#include "common/text.h"
#include "exporter/deliver/answer.h"
#include "exporter/deliver/grpc.h"
#include "exporter/deliver/receipt.h"
#include "exporter/net/transfer.h"

#define GZIP_LEVEL 1

static bool
is_grpc(const struct post *post)
{
	return post->exporter->type == EXPORTER__TYPE__OTLP_GRPC;
}

static size_t
on_body(char *data, size_t one, size_t size, void *arg)
{
	struct post *post = arg;

	buf_add(&post->reply, data, LESSER(size, ANSWER_BODY_MAX - post->reply.length));
	return post->reply.length < ANSWER_BODY_MAX ? size : 0;
}

/* A backend may quote the credential that it refuses. */
static void
mask_credentials(const Exporter *exporter, char *text)
{
	for (size_t i = 0; i < exporter->n_headers; i++) {
		const char *value = exporter->headers[i]->value, *space = strrchr(value, ' ');
		const char *secret = space != NULL ? space + 1 : value;
		size_t length =
		    LESSER(strlen(secret), 16); /* the text may be cut off in the middle of it */

		for (char *at = text;
		     length >= 6 && (at = memmem(at, strlen(at), secret, length)) != NULL;)
			for (const char *c = secret; *c != '\0' && *at == *c; c++)
				*at++ = *c == '*' ? '#' : '*';
	}
}

static void
on_done(struct transfer *transfer, CURLcode code)
{
	struct post *post = transfer->owner;
	struct answer answer;
	curl_off_t retry_after = 0;
	long status = 0, from_proxy = 0, os_error = 0;

	if (h2c_finish(&post->h2c, code)) {
		transfer_start(transfer);
		return;
	}
	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &retry_after);
	curl_easy_getinfo(transfer->curl, CURLINFO_HTTP_CONNECTCODE, &from_proxy);
	curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &os_error);
	/*
	 * A status counts even if the rest was cut short, or the server refused before reading all.
	 */
	if (destination_is(post->exporter) && (status >= 200 || from_proxy == 407)) {
		receipt_from_http(&answer, status >= 200 ? status : from_proxy, retry_after);
	} else if (destination_is(post->exporter)) {
		receipt_from_failure(&answer, code, os_error);
	} else if (is_grpc(post) && (post->trailers.present || code == CURLE_OK || status >= 300)) {
		grpc_unframe(&post->reply);
		answer_from_grpc(&answer, status, &post->trailers, &post->reply);
	} else if (!is_grpc(post) && status >= 200) {
		answer_from_http(&answer, status, retry_after, &post->reply);
	} else if (from_proxy == 407) {
		answer_from_http(&answer, from_proxy, 0, &post->reply);
	} else {
		answer_from_failure(&answer, code, transfer_error(transfer, code));
	}
	mask_credentials(post->exporter, answer.text);
	buf_free(&post->trailers.message);
	buf_free(&post->trailers.details);
	post->trailers.present = false;
	buf_free(&post->request);
	post->done(post->owner, &answer);
	buf_free(&post->reply);
}

static bool
has_header(const Exporter *exporter, const char *name)
{
	for (size_t i = 0; i < exporter->n_headers; i++)
		if (strcasecmp(exporter->headers[i]->key, name) == 0)
			return true;
	return false;
}

void
post_init(struct post *post, const Exporter *exporter, const char *url,
    void (*done)(void *, const struct answer *), void *owner)
{
	struct transfer_trust trust = {exporter->ca, exporter->cert, exporter->key,
	    exporter->proxy_url, exporter->insecure_skip_verify};
	struct curl_slist *headers;

	*post =
	    (struct post){{.done = on_done, .owner = post}, exporter, .done = done, .owner = owner};
	transfer_init(&post->transfer, &trust);
	if (is_grpc(post)) {
		headers = grpc_prepare(post->transfer.curl, exporter, &post->trailers);
		if (text_after(url, "http://") != NULL)
			h2c_init(&post->h2c, post->transfer.curl);
	} else if (exporter->type == EXPORTER__TYPE__PUSHGATEWAY) {
		/* PUT replaces the whole group, so expired series are removed. */
		curl_easy_setopt(post->transfer.curl, CURLOPT_CUSTOMREQUEST, "PUT");
		headers = transfer_header(NULL, "Content-Type", METRIC_TEXT_TYPE);
	} else if (destination_is(exporter)) {
		headers = has_header(exporter, "Content-Type")
		    ? NULL
		    : transfer_header(NULL, "Content-Type", "application/json");
	} else {
		headers = transfer_header(NULL, "Content-Type", "application/x-protobuf");
		if (exporter->gzip)
			headers = transfer_header(headers, "Content-Encoding", "gzip");
	}
	headers = curl_slist_append(headers, "Expect:");
	for (size_t i = 0; i < exporter->n_headers; i++)
		headers = transfer_header(
		    headers, exporter->headers[i]->key, exporter->headers[i]->value);
	CURL *curl = post->transfer.curl;
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)exporter->timeout);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, post);
}

static void
compress_into(struct buf *out, const void *data, size_t size)
{
	static struct libdeflate_compressor *compressor;

	if (compressor == NULL && (compressor = libdeflate_alloc_compressor(GZIP_LEVEL)) == NULL)
		log_fatal("out of memory");
	size_t bound = libdeflate_gzip_compress_bound(compressor, size);

	buf_extend(
	    out, libdeflate_gzip_compress(compressor, data, size, buf_reserve(out, bound), bound));
}

void
post_send(struct post *post, const void *data, size_t size)
{
	if (is_grpc(post))
		buf_add(&post->request, (char[GRPC_PREFIX_SIZE]){0}, GRPC_PREFIX_SIZE);
	if (post->exporter->gzip)
		compress_into(&post->request, data, size);
	else
		buf_add(&post->request, data, size);
	if (is_grpc(post))
		grpc_frame(&post->request, post->exporter->gzip);
	curl_easy_setopt(
	    post->transfer.curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->request.length);
	curl_easy_setopt(post->transfer.curl, CURLOPT_POSTFIELDS, post->request.data);
	transfer_start(&post->transfer);
}
