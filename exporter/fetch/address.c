#include "exporter/fetch/address.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/log.h"
#include "common/model.h"
#include "common/text.h"

#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_="
#define CURSOR_MAX 2048

static void
put_escaped(struct buf *url, const char *text)
{
	char *escaped = curl_easy_escape(NULL, text, 0);

	if (escaped == NULL)
		log_fatal("out of memory");
	buf_puts(url, escaped);
	curl_free(escaped);
}

/* `base` is "SCHEME://HOST[/ROOT]/api/v4", and a page's path begins with that root too. */
static bool
graph_address(struct buf *url, const char *base, const char *graphql, const Query *query)
{
	const char *root = strchr(strstr(base, "//") + 2, '/') + 1, *path = query->scope;
	size_t root_length = strlen(root) - strlen("api/v4");
	struct buf variables = {0};

	if (!model_is_scope(path) || !model_is_id(query->id) ||
	    query->cursor[strspn(query->cursor, BASE64)] != '\0')
		return false;
	if (strncmp(path, root, root_length) == 0)
		path += root_length;
	buf_printf(&variables, "{\"path\":\"%s\",\"iid\":\"%s\"", path, query->id);
	if (query->cursor[0] != '\0')
		buf_printf(&variables, ",\"after\":\"%s\"", query->cursor);
	buf_puts(&variables, "}");
	buf_printf(url, "%.*sgraphql?query=", (int)(strlen(base) - strlen("v4")), base);
	put_escaped(url, graphql);
	buf_puts(url, "&variables=");
	put_escaped(url, variables.data);
	buf_free(&variables);
	return true;
}

/* No part may be empty, "." or "..", which would lead to another route. */
static bool
is_path(const char *scope)
{
	for (const char *part = scope;; part += strcspn(part, "/") + 1) {
		if (strspn(part, ".") == strcspn(part, "/"))
			return false;
		if (strchr(part, '/') == NULL)
			return model_is_scope(scope);
	}
}

static bool
fill_blank(struct buf *url, const char *blank, const Query *query)
{
	const char *scope = query->scope, *slash = strchr(scope, '/');
	bool is_pair = is_path(scope) && slash != NULL && slash == strrchr(scope, '/');
	char page[24], size[24], owner[MODEL_NAME_MAX + 1];
	struct text_short since = text_time(query->since), until = text_time(query->until);

	snprintf(page, sizeof(page), "%" PRId64, GREATER(query->page, 1));
	snprintf(size, sizeof(size), "%" PRId64, query->page_size);
	snprintf(owner, sizeof(owner), "%.*s", (int)strcspn(scope, "/"), scope);

	const struct {
		const char *name, *value;
		bool is_valid, is_escaped;
	} blanks[] = {
	    {"{project}", query->project_id, model_is_id(query->project_id)},
	    {"{id}", query->id, model_is_id(query->id)},
	    {"{number}", query->number, model_is_id(query->number)},
	    {"{scope}", scope, model_is_scope(scope), true},
	    {"{path}", scope, is_path(scope)},
	    {"{owner}", owner, is_pair},
	    {"{name}", is_pair ? slash + 1 : "", is_pair},
	    {"{page}", page, true},
	    {"{size}", size, query->page_size > 0 && query->page_size <= CI_API_PAGE_SIZE},
	    {"{cursor}", query->cursor,
		query->cursor[0] != '\0' && strlen(query->cursor) <= CURSOR_MAX, true},
	    {"{since}", since.text, true},
	    {"{until}", until.text, query->until != 0},
	    {"{children}", "", query->children},
	};

	for (size_t i = 0; i < COUNT(blanks); i++) {
		if (text_after(blank, blanks[i].name) != NULL && blanks[i].is_valid) {
			(blanks[i].is_escaped ? put_escaped : buf_puts)(url, blanks[i].value);
			return true;
		}
	}
	return false;
}

static bool
fill(struct buf *url, const char *template, const Query *query)
{
	for (const char *blank; (blank = strchr(template, '{')) != NULL;
	     template = strchr(blank, '}') + 1) {
		buf_add(url, template, (size_t)(blank - template));
		if (!fill_blank(url, blank, query))
			return false;
	}
	buf_puts(url, template);
	return true;
}

/* On a self-hosted server, GraphQL's path replaces the REST API's version. */
static size_t
base_length(const char *base, const struct ci_api *ci_api, const struct ci_api_route *route)
{
	size_t length = strlen(base), prefix = strlen(ci_api->prefix);

	if (route->graphql != NULL && length > prefix &&
	    strcmp(base + length - prefix, ci_api->prefix) == 0)
		return length - strlen(strrchr(ci_api->prefix, '/'));
	return length;
}

const struct ci_api_route *
address_of(struct buf *url, const Receiver *receiver, const Query *query)
{
	static const struct ci_api_route graph = {QUERY__KIND__GRAPH};
	const struct ci_api *ci_api = ci_api_of(receiver->system);

	if (query->kind == QUERY__KIND__GRAPH && ci_api->graph_query != NULL)
		return graph_address(url, receiver->api_url, ci_api->graph_query, query) ? &graph
											 : NULL;
	for (const struct ci_api_route *route = ci_api->routes; route->template != NULL; route++) {
		if (route->kind != query->kind)
			continue;
		buf_add(url, receiver->api_url, base_length(receiver->api_url, ci_api, route));
		if (fill(url, route->template, query))
			return route;
		buf_free(url);
	}
	return NULL;
}
