/*
 * pipetrace-web
 *
 * Holds: the pages' listener, and the hashes of their passwords. No TLS key.
 * Talks to: browsers, the analyst, and the signer. It has no channel to the ledger.
 * Distrusts: every byte of a browser's, and every name in an answer.
 */
#include <stdlib.h>
#include <string.h>

#include "common/model.h"
#include "common/role.h"
#include "common/text.h"
#include "common/wire.h"
#include "worker/http/door.h"
#include "worker/http/server.h"
#include "worker/web/asking.h"
#include "worker/web/host.h"
#include "worker/web/login.h"
#include "worker/web/refresh.h"
#include "worker/web/reply.h"
#include "worker/web/routes.h"

struct errand {
	struct visit visit;
	struct conn *conn;
	const struct visit_route *route;
	struct site *site; /* NULL under /api/ */
};

static const Listener *listener;

static void
on_head(struct conn *conn)
{
	unsigned method = conn->request.parser.method;

	conn->max_body = 0;
	if (!host_is_ours(
		request_header(&conn->request, "Host"), listener->endpoint, role_config->web_url))
		reply_error(conn, 421, "This host name is neither web.endpoint's nor web.url's.");
	else if (method != HTTP_GET && method != HTTP_HEAD)
		reply_error(conn, 405, "These pages can only be read.");
}

static void
send_body(struct errand *errand, int status, struct buf *body)
{
	const char *path = errand->route->path, *api = text_after(path, "/api/v1/");
	struct reply reply = {
	    status, errand->visit.type, .framed = errand->site != NULL && errand->site->framed};

	if (strcmp(reply.type, REPLY_CSV) == 0)
		reply.file_name = query_file_name(&errand->visit.query,
		    api != NULL
			? arena_printf(&errand->visit.arena, "%s %s", api, errand->visit.rest)
			: path[1] != '\0' ? path
					  : "overview");
	reply_send(errand->conn, &reply, body);
}

/* What was pasted stays in the box, to be corrected. */
static void
send_page_error(struct errand *errand, int status, const char *why)
{
	if (strcmp(errand->site->path, "/pipeline") == 0)
		errand->site->pasted = query_text(&errand->visit.query, "id", MODEL_TEXT_MAX);
	reply_page_error(errand->conn, errand->site, status, why);
}

static void
finish(struct errand *errand, int status, struct buf *body, const char *why)
{
	if (status == 200 || (status == 404 && body != NULL && body->length > 0))
		send_body(errand, status, body);
	else if (errand->site != NULL)
		send_page_error(errand, status, why);
	else
		reply_error(errand->conn, status, why);
	arena_free(&errand->visit.arena);
	free(errand);
}

static void
on_answer(void *context, const void *answer, const char *why)
{
	struct errand *errand = context;
	struct buf body = {0};
	int status = 503;

	if ((errand->visit.answer = answer) != NULL) {
		status = errand->route->render(&errand->visit, &body);
		if ((why = errand->visit.why) == NULL)
			why = status == 404 ? "Nothing of that name is in the history."
					    : "The analyst's answer is malformed.";
	}
	finish(errand, status, &body, why);
	buf_free(&body);
}

/* What every page takes, whatever its route. */
static struct site *
complete_site(struct visit *visit, const char *query)
{
	struct site *site = visit->context;

	site->query = arena_strdup(&visit->arena, query != NULL ? query : "");
	site->teams = query_teams(&visit->query, &site->n_teams);
	site->known_teams = role_config->teams;
	site->n_known_teams = role_config->n_teams;
	site->framed = query_integer(&visit->query, "framed", 1, 1) == 1;
	site->paused = query_integer(&visit->query, "paused", 1, 1) == 1;
	return site;
}

static void
on_admitted(struct conn *conn)
{
	struct errand *errand = base_calloc(1, sizeof(*errand));
	struct visit *visit = &errand->visit;
	bool api = text_after(conn->request.path, "/api/") != NULL;

	errand->conn = conn;
	if ((errand->route = routes_find(conn->request.path, &visit->rest)) == NULL) {
		finish(errand, 404, NULL, "There is no page at this address.");
		return;
	}
	visit->type = api ? REPLY_JSON : REPLY_HTML;
	query_parse(&visit->query, &visit->arena, conn->request.query);
	errand->route->ask(visit);
	if (api) /* a shared link to a page may have gained parameters on its way */
		query_refuse_rest(&visit->query);
	else
		errand->site = complete_site(visit, conn->request.query);
	if (visit->query.fault != NULL)
		finish(errand, 400, NULL, visit->query.fault);
	else if (visit->request != NULL &&
	    protobuf_c_message_get_packed_size(visit->request) > WIRE_SMALL)
		finish(errand, 400, NULL, "repo, job: together they are longer than 8 KiB");
	else
		asking_put(visit->question, visit->request, visit->answer_type, on_answer, errand);
}

/* Drains quickly: waiting for a browser's idle connection would leave nobody accepting. */
static void
stop(bool flush)
{
	if (flush) /* the analyst is ending too, so no open question will be answered */
		role_exit();
	else
		server_drain(true, role_exit);
}

int
main(void)
{
	static const struct role_spec spec = {ROLE_WEB, stop};
	static const struct conn_service service = {on_head, login_check};

	role_start(&spec);
	listener = role_listener(role_config, ROLE_WEB);
	door_setup(listener, &service);
	login_setup(on_admitted);
	text_load_widths();
	role_confine();

	asking_setup();
	refresh_setup();
	door_open();
	role_serve();
}
