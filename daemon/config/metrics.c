#include "daemon/config/metrics.h"

#include <stdint.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/model.h"
#include "common/role.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/config/listening.h"
#include "daemon/config/loader.h"
#include "proto/config.pb-c.h"
#include "proto/model.pb-c.h"

#define BOUNDS_MAX 40
#define SCRAPERS_MAX 16 /* each may hold a copy of the whole exposition */

static void
resolve_buckets(struct loader *loader)
{
	static double usual[] = {
	    1, 2, 5, 10, 20, 30, 60, 120, 180, 300, 450, 600, 900, 1200, 1800, 3600, 7200, 14400};
	Config *config = loader->config;

	if (!loader_seek_shared(loader, "metrics.buckets")) {
		config->bounds = usual;
		config->n_bounds = COUNT(usual);
	}
	if (config->n_buckets > BOUNDS_MAX)
		loader_fail(loader, "more than %d buckets", BOUNDS_MAX);
	for (size_t i = 0; i < config->n_buckets; i++) {
		const char *text = config->buckets[i];
		double bound;
		int64_t ms;

		if (units_duration_ms(text, &ms))
			bound = (double)ms / 1000;
		else if (!units_real(text, &bound))
			loader_fail(
			    loader, "\"%.60s\" is neither seconds nor a duration such as 5m", text);
		if (bound <= (i > 0 ? config->bounds[i - 1] : 0))
			loader_fail(loader, "%.60s is not above %s", text,
			    i > 0 ? "the bucket before it" : "0");
		ARENA_PUSH(&loader->arena, config->bounds, config->n_bounds, bound);
	}
}

/* A pattern that names no field becomes a rule for each. */
static void
add_rules(struct loader *loader, Receiver *receiver, char *name, const char *pattern)
{
	static const char *const fields[] = {"tag:", "description:"};
	const char *sign = pattern[0] == '!' ? "!" : "";

	pattern += strlen(sign);
	for (size_t i = 0; i < COUNT(fields); i++) {
		const char *own = text_after(pattern, fields[i]);

		if (text_after(pattern, fields[1 - i]) != NULL)
			continue;
		if (own != NULL && own[0] == '!')
			loader_fail(loader, "the \"!\" comes first, as in \"!%s%.60s\"", fields[i],
			    own + 1);
		Pair *rule = arena_message(&loader->arena, &pair__descriptor);

		rule->key = name;
		rule->value = arena_printf(
		    &loader->arena, "%s%s%s", fields[i], sign, own != NULL ? own : pattern);
		ARENA_PUSH(
		    &loader->arena, receiver->runner_classes, receiver->n_runner_classes, rule);
	}
}

/* "gpu*, !description:old-*" becomes rules such as "description:!old-*", exclusions first. */
static void
add_class(struct loader *loader, Receiver *receiver, const Pair *class)
{
	char **wanted = NULL;
	size_t n_wanted = 0;

	if (strlen(class->key) > MODEL_NAME_MAX)
		loader_fail(loader, "a class's name is over %d bytes", MODEL_NAME_MAX);
	for (char *rest = class->value, *pattern; (pattern = strsep(&rest, ",")) != NULL;) {
		pattern += strspn(pattern, " ");
		for (size_t n = strlen(pattern); n > 0 && pattern[n - 1] == ' '; n--)
			pattern[n - 1] = '\0';
		if (pattern[pattern[0] == '!'] == '\0')
			loader_fail(loader, "%.60s has an empty pattern", class->key);
		if (pattern[0] == '!')
			add_rules(loader, receiver, class->key, pattern);
		else
			ARENA_PUSH(&loader->arena, wanted, n_wanted, pattern);
	}
	for (size_t i = 0; i < n_wanted; i++)
		add_rules(loader, receiver, class->key, wanted[i]);
	if (n_wanted == 0)
		add_rules(loader, receiver, class->key, "description:*");
}

static void
resolve_runner_classes(struct loader *loader, Receiver *receiver)
{
	Pair **classes = receiver->runner_classes;
	size_t count = receiver->n_runner_classes;

	receiver->runner_classes = NULL;
	receiver->n_runner_classes = 0;
	loader_seek_in(loader, receiver, "metrics.runner_classes");
	for (size_t i = 0; i < count; i++)
		add_class(loader, receiver, classes[i]);
}

/*
 * The master reads no tokens, so it checks only that the keys are present. The role that reads them
 * refuses empty values.
 */
static void
check_guarded(struct loader *loader, const Listener *listener)
{
	static const char *const guards[] = {"bearer_token", "allow_from", "tls.client_ca_file"};

	if (listener->allow_unauthenticated || listening_is_local(listener->endpoint))
		return;
	for (size_t i = 0; i < COUNT(guards); i++)
		if (loader_seek(loader,
			arena_printf(&loader->arena, "%s.%s", listener->section, guards[i])))
			return;
	loader_seek(loader, arena_printf(&loader->arena, "%s.endpoint", listener->section));
	loader_fail(loader,
	    "metrics name projects and jobs, so beyond loopback they need bearer_token, allow_from "
	    "or tls.client_ca_file, or else allow_unauthenticated: true");
}

static void
resolve_listener(struct loader *loader, Exporter *exporter)
{
	Config *config = loader->config;
	const char *section = arena_printf(&loader->arena, "exporters.%s", exporter->name);

	loader_seek(loader, section);
	if (role_listener(config, ROLE_METRICS) != NULL)
		loader_fail(loader, "there can be only one prometheus exporter");
	listening_assign(loader, exporter->listener, ROLE_METRICS, section, "/metrics");
	if (loader_for(loader, ROLE_MASTER))
		check_guarded(loader, exporter->listener);
	exporter->listener = NULL;
	if (loader->roles == ROLE_BIT(ROLE_METRICS))
		config->max_connections = config->max_connections_per_source = SCRAPERS_MAX;
}

void
metrics_resolve(struct loader *loader)
{
	Config *config = loader->config;

	if (loader_for(loader, ROLE_LEDGER))
		resolve_buckets(loader);
	for (size_t i = 0; i < config->n_receivers; i++)
		resolve_runner_classes(loader, config->receivers[i]);
	if (loader_for(loader, ROLE_METRICS)) {
		config->metric_resource_attributes = config->receivers[0]->resource_attributes;
		config->n_metric_resource_attributes = config->receivers[0]->n_resource_attributes;
	}
	for (size_t i = 0; i < config->n_exporters; i++) {
		if (config->exporters[i]->type == EXPORTER__TYPE__PROMETHEUS)
			resolve_listener(loader, config->exporters[i]);
	}
}
