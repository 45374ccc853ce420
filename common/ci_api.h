/* How each CI system's API is addressed, and how it reports its rate limits. */
#pragma once

#include <stdbool.h>

#include "proto/tasks.pb-c.h"

#define CI_API_PAGE_SIZE 100 /* the most that any of the APIs gives */
#define CI_API_LIMITS_MAX 2

/*
 * A query takes the first route of its kind whose blanks it can all fill:
 *   {project} {id} {number}  the ids of those names
 *   {scope}                  the scope as one part of a URL, with its slashes escaped
 *   {path}                   the scope with its slashes
 *   {owner} {name}           the halves of a scope that has two parts
 *   {page} {size}            from 1; the items on a page
 *   {cursor}                 unless it is ""
 *   {since} {until}          in RFC 3339; {until} unless it is 0
 *   {children}               nothing, if the query is for children
 */
struct ci_api_route {
	Query__Kind kind;
	const char *template; /* follows api.url; NULL ends a table */
	bool redirects; /* once, to a host that does not get the token */
	const char *method; /* NULL for GET */
	const char *graphql; /* the fixed body of a request to GraphQL, which lies beside api.url */
};

struct ci_api {
	const char *title; /* the system, as messages name it */
	const char *token_header, *token_prefix;
	const char *headers[2][2]; /* further names and values */

	/*
	 * The vendor's hosted service, which is the default of api.url; NULL if there is no
	 * default.
	 */
	const char *hosted_url, *hosted_instance;
	const char *tenant_domain; /* an instance with this suffix has its API at api.INSTANCE */
	const char *prefix; /* the API's path on any other server */
	const struct ci_api_route *routes;
	const char *graph_query; /* GraphQL, for a GRAPH */

	/*
	 * For each rate limit that responses report: the prefix of its "remaining" and "reset"
	 * headers.
	 */
	const char *limit_headers[CI_API_LIMITS_MAX];
	int64_t untold_rate; /* requests a minute, for a limit that no header reports */
	bool throttles_by_403; /* as well as by 429 */
	int64_t untold_hold_ms; /* first wait at a limit with no reset time; 0 for a second */

	const char *refusal_advice; /* the likely causes of a 403 */
	const char *hidden_advice; /* what a token needs so as not to get a 404 */
	const char *needed_access; /* completes "has api.token ...?" */

	/* Comments on merge requests: */
	const char *comments_url; /* the default of api.url without api.token, or NULL */
	const char *comment_advice; /* the likely causes of a 403; NULL where the system has none */
	int64_t write_gap_ms; /* the pause that the API asks for after a write */
};

/* NULL for a system whose API is not used. */
const struct ci_api *ci_api_of(System);
/* Whether that list comes in numbered pages, of a size that a query chooses. */
bool ci_api_is_paged(const struct ci_api *, Query__Kind);
/* Whether a query takes comments.token. Any other takes api.token. */
bool ci_api_is_for_comments(Query__Kind);
