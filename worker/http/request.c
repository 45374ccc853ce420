#include "worker/http/request.h"

#include <string.h>
#include <strings.h>

#define FRAMING_ALLOWANCE(max_body) ((max_body) / 4 + 4 * KIB)
#define TOKEN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~"

static int
refuse(struct request *request, int status, const char *reason)
{
	request->reached = REQUEST_REFUSED;
	request->status = status;
	request->reason = reason;
	return -1;
}

static int
refuse_size(struct request *request)
{
	return refuse(request, 413, "the body is over the size limit");
}

static void
end_part(struct request *request)
{
	struct buf *head = &request->head;

	while (request->part == REQUEST_IN_VALUE && head->data[head->length - 1] != '\0' &&
	    strchr(" \t", head->data[head->length - 1]) != NULL)
		head->length--;
	buf_add(head, "", 1);
}

/* Parts arrive in fragments. Trailers come through the same callbacks, and are dropped. */
static int
take(http_parser *parser, unsigned part, const char *data, size_t size)
{
	struct request *request = parser->data;

	if (request->part == REQUEST_IN_BODY)
		return 0;
	for (size_t i = 0; i < size; i++)
		if (((unsigned char)data[i] < ' ' && data[i] != '\t') || data[i] == 0x7f)
			return refuse(request, 400, "a header holds a control character");
	if (request->part != part)
		end_part(request);
	request->part = part;
	buf_add(&request->head, data, size);
	return 0;
}

static int
on_target(http_parser *parser, const char *data, size_t size)
{
	return take(parser, REQUEST_IN_TARGET, data, size);
}
static int
on_name(http_parser *parser, const char *data, size_t size)
{
	return take(parser, REQUEST_IN_NAME, data, size);
}
static int
on_value(http_parser *parser, const char *data, size_t size)
{
	return take(parser, REQUEST_IN_VALUE, data, size);
}

static const char *
following(const char *text)
{
	return text + strlen(text) + 1;
}

/* The name after `name`, or the first for NULL. NULL at the end. */
static const char *
next_name(const struct request *request, const char *name)
{
	const char *next =
	    name != NULL ? following(following(name)) : following(request->head.data);

	return next < request->head.data + request->head.length ? next : NULL;
}

const char *
request_header(const struct request *request, const char *wanted)
{
	for (const char *name = NULL; (name = next_name(request, name)) != NULL;)
		if (strcasecmp(name, wanted) == 0)
			return following(name);
	return NULL;
}

static int
check_headers(struct request *request)
{
	static const char *const single[] = {"x-gitlab-token", "x-gitlab-event", "webhook-id",
	    "webhook-timestamp", "webhook-signature", "authorization", "transfer-encoding", "host"};
	unsigned seen = 0;

	for (const char *name = NULL; (name = next_name(request, name)) != NULL;) {
		if (name[0] == '\0' || name[strspn(name, TOKEN)] != '\0')
			return refuse(request, 400, "a header's name is malformed");
		for (size_t i = 0; i < COUNT(single); i++) {
			if (strcasecmp(name, single[i]) != 0)
				continue;
			if (seen & (1U << i))
				return refuse(
				    request, 400, "a header that must be unique is repeated");
			seen |= 1U << i;
		}
	}
	const char *coding = request_header(request, "transfer-encoding");
	if (coding != NULL && strcasecmp(coding, "chunked") != 0)
		return refuse(request, 400, "the only Transfer-Encoding understood is chunked");
	return 0;
}

static int
split_target(struct request *request)
{
	size_t length = strlen(request->head.data);
	struct http_parser_url url;

	http_parser_url_init(&url);
	if (http_parser_parse_url(request->head.data, length, false, &url) != 0)
		return refuse(request, 400, "the request's target is malformed");
	/* A copy past the head's end, where it can be cut up without moving the headers. */
	char *copy = buf_reserve(&request->head, length + 1) + 1;
	memcpy(copy, request->head.data, length + 1);
	request->path = url.field_set & (1 << UF_PATH) ? copy + url.field_data[UF_PATH].off : "/";
	request->query = url.field_set & (1 << UF_QUERY) ? copy + url.field_data[UF_QUERY].off : "";
	copy[strcspn(copy, "#")] = '\0';
	copy[strcspn(copy, "?")] = '\0';
	return 0;
}

static int
on_head(http_parser *parser)
{
	struct request *request = parser->data;

	if (request->part == REQUEST_IN_NAME)
		return refuse(request, 400, "a header has no value");
	end_part(request);
	request->part = REQUEST_IN_BODY;
	if (parser->http_major != 1 || parser->http_minor > 1)
		return refuse(request, 505, "only HTTP/1.0 and HTTP/1.1 are spoken");
	if (check_headers(request) != 0 || split_target(request) != 0)
		return -1;
	/* An offer to upgrade is declined by ignoring it; the parser would stop at it. */
	parser->upgrade = 0;
	request->keep_alive = http_should_keep_alive(parser) && parser->http_minor == 1;
	request->has_length = (parser->flags & (F_CHUNKED | F_CONTENTLENGTH)) != 0;
	request->reached = REQUEST_HEAD;
	http_parser_pause(parser, 1);
	return 0;
}

static int
on_body(http_parser *parser, const char *data, size_t size)
{
	struct request *request = parser->data;

	if (size > request->max_body - request->body.length)
		return refuse_size(request);
	buf_add(&request->body, data, size);
	return 0;
}

static int
on_end(http_parser *parser)
{
	struct request *request = parser->data;

	buf_reserve(&request->body, 0);
	request->reached = REQUEST_DONE;
	http_parser_pause(parser, 1); /* or it would go on into a pipelined request */
	return 0;
}

void
request_init(struct request *request, size_t max_head)
{
	*request = (struct request){.max_head = max_head};
	http_parser_init(&request->parser, HTTP_REQUEST);
	request->parser.data = request;
}

void
request_free(struct request *request)
{
	buf_free(&request->head);
	buf_free(&request->body);
}

bool
request_admit(struct request *request, size_t max_body)
{
	request->max_body = max_body;
	request->wire = 0;
	if ((request->parser.flags & F_CONTENTLENGTH) && request->parser.content_length > max_body)
		return refuse_size(request) == 0;
	http_parser_pause(&request->parser, 0);
	return true;
}

enum request_step
request_feed(struct request *request, const char *data, size_t size, size_t *used)
{
	static const http_parser_settings settings = {.on_url = on_target,
	    .on_header_field = on_name,
	    .on_header_value = on_value,
	    .on_headers_complete = on_head,
	    .on_body = on_body,
	    .on_message_complete = on_end};
	bool in_head = request->part != REQUEST_IN_BODY;
	size_t room = (in_head ? request->max_head
			       : request->max_body + FRAMING_ALLOWANCE(request->max_body)) -
	    request->wire;

	request->reached = REQUEST_MORE;
	*used = size > 0 && room > 0
	    ? http_parser_execute(&request->parser, &settings, data, LESSER(size, room))
	    : 0;
	request->wire += *used;
	if (request->reached != REQUEST_MORE)
		return request->reached;
	if (request->parser.http_errno != HPE_OK &&
	    request->parser.http_errno != HPE_HEADER_OVERFLOW)
		refuse(request, 400, "the request is not well-formed HTTP");
	else if (*used < size && in_head)
		refuse(request, 431, "the headers are over the size limit");
	else if (*used < size)
		refuse_size(request);
	return request->reached;
}
