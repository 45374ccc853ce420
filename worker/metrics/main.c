/*
 * pipetrace-metrics
 *
 * Holds: the metrics listener, if there is one, and its bearer tokens. No TLS key.
 * Talks to: scrapers, the signer, the ledger, the exporter, and the analyst, for counts alone.
 * Distrusts: every byte of a scraper's.
 */
#include <stdbool.h>
#include <string.h>

#include "common/buf.h"
#include "common/metric.h"
#include "common/role.h"
#include "worker/http/conn.h"
#include "worker/http/door.h"
#include "worker/http/gzip.h"
#include "worker/http/request.h"
#include "worker/http/server.h"
#include "worker/metrics/census.h"
#include "worker/metrics/exposition.h"
#include "worker/metrics/parcels.h"
#include "worker/metrics/snapshot.h"

static const Listener *listener; /* NULL if metrics are only pushed */

static void
on_head(struct conn *conn)
{
	unsigned method = conn->request.parser.method;

	conn->max_body = 0;
	if (!door_admits(conn))
		return;
	if (strcmp(conn->request.path, "/metrics") != 0)
		conn_reply(conn, 404, "", "no such path; the metrics are at /metrics");
	else if (method != HTTP_GET && method != HTTP_HEAD)
		conn_reply(
		    conn, 405, "Allow: GET, HEAD\r\n", "this path does not take that method");
}

static void
on_snapshot(void *context, const struct snapshot *snapshot)
{
	struct conn *conn = context;
	const char *accepted = request_header(&conn->request, "Accept");
	bool open = accepted != NULL && strstr(accepted, "application/openmetrics-text") != NULL;
	struct buf text = {0};

	if (snapshot == NULL) {
		conn_reply(conn, 503, "", "the ledger is not running");
		return;
	}
	exposition_write(&text, snapshot, open);

	const char *headers = gzip_reply(&conn->request, &text);

	conn_send(
	    conn, 200, headers, open ? EXPOSITION_OPEN : METRIC_TEXT_TYPE, text.data, text.length);
	buf_free(&text);
}

static void
on_body(struct conn *conn)
{
	census_ask(on_snapshot, conn);
}

static void
on_linked(void)
{
	if (listener != NULL)
		door_open();
	else
		role_ready();
}

/* Drains quickly: waiting for a scraper's idle connection would leave nobody accepting. */
static void
on_last_round(void)
{
	if (listener != NULL)
		server_drain(true, role_exit);
	else
		role_exit();
}

static void
stop(bool flush)
{
	if (flush)
		parcels_stop(on_last_round);
	else
		on_last_round();
}

int
main(void)
{
	static const struct role_spec spec = {ROLE_METRICS, stop};
	static const struct conn_service service = {on_head, on_body};

	role_start(&spec);
	if ((listener = role_listener(role_config, ROLE_METRICS)) != NULL)
		door_setup(listener, &service);
	role_confine();

	census_setup(on_linked);
	parcels_setup();
	role_serve();
}
