#include "daemon/config/notify.h"

#include <time.h>

#include "common/destination.h"
#include "common/pattern.h"
#include "daemon/config/check.h"
#include "daemon/config/pem.h"

static const char *
path_of(struct loader *loader, const Exporter *destination, const char *key)
{
	return arena_printf(&loader->arena, "%s.%s", destination->name, key);
}

static void
check_events(struct loader *loader, const Exporter *destination)
{
	loader_seek(loader, path_of(loader, destination, "events"));
	for (size_t i = 0; i < destination->n_events; i++) {
		const char *pattern = destination->events[i];
		bool known = false;

		for (size_t k = 0; k < COUNT(destination_events); k++)
			known |=
			    pattern_matches(pattern + (pattern[0] == '!'), destination_events[k]);
		if (!known)
			loader_fail(loader, "\"%.60s\" is not one of finding|resolved|late|digest",
			    pattern);
	}
}

static void
check_address(struct loader *loader, const Exporter *destination)
{
	loader_seek(loader, path_of(loader, destination, "url"));
	if (destination->endpoint[0] == '/')
		loader_fail(loader, "expected a URL; for a file, write ${file:PATH}");
	/* The URL is itself the credential. */
	check_url(loader, destination->endpoint, true);
	loader_seek(loader, path_of(loader, destination, "headers"));
	check_headers(loader, destination->headers, destination->n_headers);
	pem_check_authorities(loader, path_of(loader, destination, "tls.ca_file"), destination->ca);
	if (destination->proxy_url[0] != '\0') {
		loader_seek(loader, path_of(loader, destination, "proxy_url"));
		check_url(loader, destination->proxy_url, false);
	}
}

static void
resolve_digest(struct loader *loader)
{
	Config *config = loader->config;
	struct tm time = {0};
	const char *end = strptime(config->digest_time, "%H:%M", &time);

	if (end == NULL || end[0] != '\0' || end[-2] == ':') {
		loader_seek(loader, "notify.digest.time");
		loader_fail(loader, "expected a time of day in UTC, such as 09:00");
	}
	config->digest_minute = 60 * time.tm_hour + time.tm_min;
}

void
notify_resolve(struct loader *loader)
{
	if (loader_for(loader, ROLE_ANALYST))
		resolve_digest(loader);
	for (size_t i = 0; i < loader->config->n_exporters; i++) {
		Exporter *destination = loader->config->exporters[i];

		if (!destination_is(destination))
			continue;
		if (!loader_seek(loader, path_of(loader, destination, "url"))) {
			loader_seek(loader, destination->name);
			loader_fail(loader, "needs a url");
		}
		check_events(loader, destination);
		if (loader_for(loader, ROLE_EXPORTER))
			check_address(loader, destination);
		/* A queued notice never causes an event to be refused. */
		destination->drop_oldest = true;
		destination->max_request_size =
		    1; /* so a batch is one notice, and waits for none */
	}
}
