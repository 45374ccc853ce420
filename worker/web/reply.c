#include "worker/web/reply.h"

#include <string.h>

#include "common/text.h"
#include "common/view/page.h"
#include "worker/http/gzip.h"

static const char guards[] = "Cross-Origin-Opener-Policy: same-origin\r\n"
			     "Cross-Origin-Resource-Policy: same-origin\r\n"
			     "Referrer-Policy: no-referrer\r\n"
			     "Cache-Control: no-store\r\n";

static const struct {
	int status;
	const char *line;
} advice[] = {
    {401, "WWW-Authenticate: Basic realm=\"pipetrace\", charset=\"UTF-8\"\r\n"},
    {405, "Allow: GET, HEAD\r\n"},
    {429, "Retry-After: 15\r\n"},
    {503, "Retry-After: 2\r\n"},
};

void
reply_send(struct conn *conn, const struct reply *reply, struct buf *body)
{
	struct buf headers = {0};

	buf_printf(&headers,
	    "Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
	    "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors '%s'\r\n"
	    "X-Frame-Options: %s\r\n%s",
	    reply->framed ? "self" : "none", reply->framed ? "SAMEORIGIN" : "DENY", guards);
	for (size_t i = 0; i < COUNT(advice); i++)
		if (advice[i].status == reply->status)
			buf_puts(&headers, advice[i].line);
	if (reply->file_name != NULL)
		buf_printf(
		    &headers, "Content-Disposition: attachment; filename=%s\r\n", reply->file_name);
	if (reply->status == 200)
		buf_puts(&headers, gzip_reply(&conn->request, body));
	conn_send(conn, reply->status, headers.data, reply->type, buf_text(body), body->length);
	buf_free(&headers);
	buf_free(body);
}

void
reply_page_error(struct conn *conn, const struct site *asked, int status, const char *why)
{
	struct site site = *asked;
	struct buf body = {0};

	site.by = NULL; /* the form has no field to correct it in */
	site.timeless |= status != 400;
	if (status == 404)
		site.repo = site.server = NULL;
	if (!site.framed)
		site.refresh = 0;
	page_put(&body, "<div class=\"card fault\" role=\"alert\"><p>%s</p></div>\n", why);
	site_wrap(&body, &site, http_status_str(status));
	reply_send(conn, &(struct reply){status, REPLY_HTML, .framed = site.framed}, &body);
}

void
reply_error(struct conn *conn, int status, const char *why)
{
	struct arena arena = {0};
	struct buf body = {0};

	if (text_after(conn->request.path, "/api/") == NULL) {
		reply_page_error(conn, &(struct site){&arena, "", .timeless = true}, status, why);
		arena_free(&arena);
		return;
	}
	buf_puts(&body, "{\"error\": ");
	text_json(&body, why);
	buf_puts(&body, "}\n");
	reply_send(conn, &(struct reply){status, REPLY_JSON}, &body);
}
