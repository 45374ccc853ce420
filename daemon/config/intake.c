#include "daemon/config/intake.h"

#include <string.h>

#include "common/codec.h"
#include "common/text.h"
#include "common/wire.h"
#include "daemon/config/check.h"

static void
resolve_instances(struct loader *loader, Receiver *receiver)
{
	loader_seek_in(loader, receiver, "instances");
	for (size_t i = 0; i < receiver->n_instances; i++) {
		receiver->instances[i] = check_instance(loader, receiver->instances[i]);
		if (strpbrk(receiver->instances[i], "*!, \t\r\n") != NULL)
			loader_fail(loader,
			    "\"%.80s\" is not one host; list each instance, without patterns",
			    receiver->instances[i]);
	}
}

static void
check_credentials(struct loader *loader, const Receiver *receiver)
{
	loader_seek_in(loader, receiver, "secret");
	for (size_t i = 0; i < receiver->n_secrets; i++)
		check_header_value(loader, receiver->secrets[i]);
	loader_seek_in(loader, receiver, "signing_token");
	for (size_t i = 0; i < receiver->n_signing_tokens; i++) {
		const char *key = text_after(receiver->signing_tokens[i], "whsec_");

		if (key == NULL || codec_unbase64(&loader->arena, key).len == 0)
			loader_fail(loader, "expected \"whsec_\" and base64, as GitLab shows it");
	}
	loader_seek_in(loader, receiver, "required_headers");
	check_headers(loader, receiver->required_headers, receiver->n_required_headers);
	loader_seek_in(loader, receiver, "allow_from");
	check_networks(loader, receiver->allow_from, receiver->n_allow_from);
}

/* Every job can read this token, so it must not grant any other access. */
static void
check_job_token(struct loader *loader, const char *token)
{
	const Config *config = loader->config;

	check_header_value(loader, token);
	for (size_t i = 0; i < config->n_receivers; i++)
		for (size_t k = 0; k < config->receivers[i]->n_secrets; k++)
			if (strcmp(token, config->receivers[i]->secrets[k]) == 0)
				loader_fail(loader,
				    "is the same as the webhook's secret, which jobs must not "
				    "know (%s)",
				    loader_place(loader, config->receivers[i], "secret"));
}

/* Checks for route conflicts with `other`, a receiver on the same listener, which may be itself. */
static void
check_routes(struct loader *loader, const Receiver *receiver, const Receiver *other, bool earlier)
{
	const char *health = loader->config->listeners[receiver->listener]->health_path;

	if (earlier && strcmp(receiver->url_path, other->url_path) == 0) {
		loader_blame(loader, receiver, "traces.url_path");
		loader_fail(loader, "%.80s is also the path of %s at %s, on the same endpoint",
		    receiver->url_path, other->name,
		    loader_place(loader, other, "traces.url_path"));
	}
	if (strcmp(receiver->url_path, health) == 0 && loader_seek_in(loader, other, "health_path"))
		loader_fail(loader, "is the same as traces.url_path of %s", receiver->name);
	if (receiver->takes_steps &&
	    (strcmp(other->url_path, WIRE_STEPS_PATH) == 0 ||
		strcmp(health, WIRE_STEPS_PATH) == 0)) {
		loader_seek_in(loader, receiver, "jobs.token");
		loader_fail(loader, "needs the path " WIRE_STEPS_PATH ", which another route has");
	}
}

static void
check_receiver(struct loader *loader, size_t index)
{
	const Config *config = loader->config;
	const Receiver *receiver = config->receivers[index];

	for (size_t i = 0; i < config->n_receivers; i++)
		if (config->receivers[i]->listener == receiver->listener)
			check_routes(loader, receiver, config->receivers[i], i < index);
	loader_blame(loader, receiver, "traces.url_path");
	check_path(loader, receiver->url_path);
	if (strcmp(receiver->url_path, config->listeners[receiver->listener]->health_path) == 0)
		loader_fail(loader, "is the same as health_path");
	check_credentials(loader, receiver);
	loader_seek_in(loader, receiver, "jobs.token");
	for (size_t i = 0; i < receiver->n_job_tokens; i++)
		check_job_token(loader, receiver->job_tokens[i]);
}

void
intake_resolve(struct loader *loader)
{
	Config *config = loader->config;

	for (size_t i = 0; i < config->n_receivers; i++) {
		Receiver *receiver = config->receivers[i];

		receiver->takes_steps = loader_seek_in(loader, receiver, "jobs.token");
		config->takes_steps |= receiver->takes_steps;
		resolve_instances(loader, receiver);
		if (loader_for(loader, ROLE_WORKER))
			check_receiver(loader, i);
	}
}
