#include "exporter/net/transfer.h"

#include <event2/event.h>
#include <string.h>
#include <unistd.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/log.h"
#include "common/role.h"
#include "common/sandbox.h"

#define CONNECT_TIMEOUT_MS 10000L

static CURLM *multi;
static struct event *timer;

static void
on_event(evutil_socket_t fd, short what, void *arg)
{
	int flags =
		(what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0),
	    count;

	curl_multi_socket_action(multi, fd < 0 ? CURL_SOCKET_TIMEOUT : fd, flags, &count);
	for (const CURLMsg *news; (news = curl_multi_info_read(multi, &count)) != NULL;) {
		CURLcode result = news->data.result;
		char *private;

		curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &private);
		struct transfer *transfer = (void *)private;
		curl_multi_remove_handle(multi, transfer->curl);
		transfer->running = false;
		if (result != CURLE_OK && sandbox_outdated()) {
			log_info("the resolver's files were replaced: restarting to read them");
			_exit(0);
		}

		transfer->done(transfer, result);
	}
}

static int
watch_socket(CURL *curl, curl_socket_t fd, int wanted, void *unused, void *old)
{
	short what = (short)((wanted & CURL_POLL_IN ? EV_READ : 0) |
	    (wanted & CURL_POLL_OUT ? EV_WRITE : 0));

	if (old != NULL)
		event_free(old);
	if (wanted == CURL_POLL_REMOVE)
		return 0;
	struct event *event = event_new(role_loop, fd, (short)(what | EV_PERSIST), on_event, NULL);
	event_add(event, NULL);
	curl_multi_assign(multi, fd, event);
	return 0;
}

static int
watch_time(CURLM *unused, long ms, void *arg)
{
	if (ms < 0)
		event_del(timer);
	else
		base_arm(timer, ms);
	return 0;
}

void
transfer_setup(void)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
	    (multi = curl_multi_init()) == NULL)
		log_fatal("libcurl does not start");
	timer = evtimer_new(role_loop, on_event, NULL);
	curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, watch_time);
	/* Transfers have different credentials, and must not wait on one another. */
	curl_multi_setopt(multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
	curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 32L);
}

static void
set_pem(CURL *curl, CURLoption option, const char *pem)
{
	struct curl_blob blob = {(void *)pem, strlen(pem), CURL_BLOB_NOCOPY};

	if (pem[0] != '\0' && curl_easy_setopt(curl, option, &blob) != CURLE_OK)
		log_fatal("this libcurl cannot take certificates from memory");
}

void
transfer_init(struct transfer *transfer, const struct transfer_trust *trust)
{
	CURL *curl = transfer->curl = curl_easy_init();

	if (curl == NULL)
		log_fatal("libcurl does not start");
	curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->error);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "pipetrace/" VERSION);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
	curl_easy_setopt(curl, CURLOPT_PROXY, trust->proxy);
	curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, trust->skip_verify ? 0L : 1L);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, trust->skip_verify ? 0L : 2L);
	if (trust->ca[0] != '\0') {
		curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	set_pem(curl, CURLOPT_CAINFO_BLOB, trust->ca);
	set_pem(curl, CURLOPT_SSLCERT_BLOB, trust->cert);
	set_pem(curl, CURLOPT_SSLKEY_BLOB, trust->key);
}

void
transfer_start(struct transfer *transfer)
{
	transfer->error[0] = '\0';
	transfer->running = true;
	if (curl_multi_add_handle(multi, transfer->curl) != CURLM_OK)
		log_fatal("libcurl does not take a transfer");
}

void
transfer_stop(struct transfer *transfer)
{
	if (transfer->running)
		curl_multi_remove_handle(multi, transfer->curl);
	transfer->running = false;
}

const char *
transfer_error(const struct transfer *transfer, CURLcode code)
{
	/* libcurl keeps only its first error, and this one comes before the useful one. */
	if (strstr(transfer->error, "getpeername()") != NULL)
		return "the server reset the connection as soon as it was made; it may be "
		       "restarting, or may want a client certificate";
	return transfer->error[0] != '\0' ? transfer->error : curl_easy_strerror(code);
}

struct curl_slist *
transfer_header(struct curl_slist *list, const char *name, const char *value)
{
	struct buf line = {0};

	/* To libcurl "name:" removes a header, and "name;" sends an empty one. */
	buf_printf(&line, "%s%s%s", name, value[0] != '\0' ? ": " : ";", value);
	if ((list = curl_slist_append(list, line.data)) == NULL)
		log_fatal("out of memory");
	buf_free(&line);
	return list;
}
