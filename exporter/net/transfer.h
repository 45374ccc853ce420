/* libcurl on the role's event loop, with its riskier defaults turned off. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#include "common/base.h"

struct transfer {
	CURL *curl;
	char error[CURL_ERROR_SIZE];
	bool running;
	void (*done)(struct transfer *, CURLcode);
	void *owner;
};

struct transfer_trust {
	const char *ca; /* PEM; "" for the system's authorities */
	const char *cert, *key; /* PEM, or "" */
	const char *proxy; /* "" for none */
	bool skip_verify;
};

/* Reads files, so it comes before confinement. */
void transfer_setup(void);

/* No redirects, no proxy from the environment, and no protocol but HTTP. */
void transfer_init(struct transfer *, const struct transfer_trust *);
void transfer_start(struct transfer *);
/* Abandons it if it is running, without a call to `done`. */
void transfer_stop(struct transfer *);

/* What went wrong, in words. */
const char *transfer_error(const struct transfer *, CURLcode);

/* Appends "name: value" to a header list. */
struct curl_slist *transfer_header(struct curl_slist *, const char *name, const char *value);
