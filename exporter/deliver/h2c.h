/*
 * Keeps one cleartext HTTP/2 connection open. With prior knowledge set, libcurl 7.88 stacks a
 * second HTTP/2 session on a connection that it reuses, and the request fails (curl's pull request
 * 10643). So with that version, only a request that connects sets it, and the others may not
 * connect.
 */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

struct h2c {
	CURL *curl; /* NULL unless the library has the fault */
	CURLSH *pool; /* of this one connection, which no other handle can pick up */
	bool reusing, lost;
};

void h2c_init(struct h2c *, CURL *);

/*
 * Resets the handle after a transfer. True if the connection was gone, so the transfer must be
 * restarted.
 */
bool h2c_finish(struct h2c *, CURLcode);
