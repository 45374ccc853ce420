#include "daemon/config/keys.h"

#include <string.h>

#include "common/role.h"
#include "daemon/config/loader.h"
#include "daemon/config/report.h"

#define ALL (LOADER_ALL_ROLES | LOADER_TRANSLATE)
#define MASTER ROLE_BIT(ROLE_MASTER)
#define LEDGER ROLE_BIT(ROLE_LEDGER)
#define SIGNER ROLE_BIT(ROLE_SIGNER)
#define WORKER ROLE_BIT(ROLE_WORKER)
#define EXPORTER ROLE_BIT(ROLE_EXPORTER)
#define PARSER ROLE_BIT(ROLE_PARSER)
#define FETCHER ROLE_BIT(ROLE_FETCHER)
#define METRICS ROLE_BIT(ROLE_METRICS)
#define WEB ROLE_BIT(ROLE_WEB)
#define ANALYST ROLE_BIT(ROLE_ANALYST)
#define SERVERS (WORKER | METRICS | WEB)
#define SPANS LOADER_SPANS
/* The roles that know which API serves which instance. */
#define API (FETCHER | LEDGER | WORKER | PARSER)

#define GITLAB KEYS_SYSTEM(GITLAB)
#define GITHUB KEYS_SYSTEM(GITHUB)
#define BUILDKITE KEYS_SYSTEM(BUILDKITE)
#define CIRCLECI KEYS_SYSTEM(CIRCLECI)
#define HTTP KEYS_EXPORTER(OTLP_HTTP)
#define OTLP (HTTP | KEYS_EXPORTER(OTLP_GRPC))
#define SENDS (OTLP | KEYS_EXPORTER(PUSHGATEWAY))
#define SCRAPED KEYS_EXPORTER(PROMETHEUS)

/* clang-format off */
/* The `tls` block of a listener that `role` serves. Only the signer reads the key. */
#define LISTENER_TLS(prefix, role, of_types) \
	{prefix "tls.cert_file", KEY_FILE, (role) | SIGNER, "cert", .types = (of_types), .owner = KEY_LISTENER}, \
	{prefix "tls.key_file", KEY_FILE, SIGNER, "key", .types = (of_types), .owner = KEY_LISTENER}, \
	{prefix "tls.client_ca_file", KEY_FILE, (role), "client_ca", .types = (of_types), .owner = KEY_LISTENER}, \
	{prefix "tls.min_version", KEY_CHOICE, (role), "tls_min_13", "1.2", .choices = "1.2|1.3", .types = (of_types), .owner = KEY_LISTENER}

const struct key keys_config[] = {
	{"daemon.workers", KEY_INTEGER, MASTER, "workers", "2", "1", "64"},
	{"daemon.user", KEY_STRING, MASTER, "user", "_pipetrace"},
	{"daemon.state_dir", KEY_STRING, MASTER | LEDGER | LOADER_CTL, "state_dir"},
	{"daemon.shutdown_timeout", KEY_DURATION, ALL, "shutdown_timeout", "10s", "100ms", "1h"},
	{"daemon.rest_after", KEY_DURATION, EXPORTER | ANALYST, "rest_after", "5m", "1s"},
	{"daemon.allow_unconfined", KEY_BOOL, ALL, "allow_unconfined", "false"},
	{"daemon.storage.max_size", KEY_SIZE, LEDGER, "storage_size", "4GiB", "4MiB"},
	{"daemon.storage.retention", KEY_DURATION, LEDGER, "retention", "120d", "1s", "3650d"},
	{"daemon.tracing.enabled", KEY_BOOL, WORKER, "self_tracing", "false"},
	{"daemon.tracing.sampling_percentage", KEY_REAL, WORKER, "self_percentage", "1", "0", "100"},
	{"daemon.log.level", KEY_CHOICE, ALL, "log_level", "info", .choices = "error|warn|info|debug"},
	{"daemon.log.format", KEY_CHOICE, ALL, "log_json", "text", .choices = "text|json"},
	{"daemon.log.output", KEY_CHOICE, ALL, "log_syslog", "stderr", .choices = "stderr|syslog"},

	{"processors.batch.timeout", KEY_DURATION, LEDGER, "batch_timeout", "200ms", "0", "1h"},
	{"processors.probabilistic_sampler.sampling_percentage", KEY_REAL, SPANS, "sampling_percentage", "100", "0", "100"},

	{"report.currency", KEY_STRING, ANALYST, "currency", "USD"},
	{"report.prices", KEY_MAP, ANALYST, .take = report_take_price},
	{"report.whole_minutes", KEY_LIST, ANALYST, .take = report_take_whole_minutes},
	{"report.teams", KEY_MAP_OF_LISTS, ANALYST | WEB, .take = report_take_team},
	{"report.ignore", KEY_LIST_OF_MAPS, ANALYST, .take = report_take_ignored},
	{"report.mute", KEY_LIST, ANALYST, .take = report_take_muted},

	{"notify.interval", KEY_DURATION, ANALYST, "notify_interval", "10m", "1s", "7d"},
	{"notify.min_wait", KEY_DURATION, ANALYST, "notify_min_wait", "30m", "0", "3650d"},
	{"notify.digest.day", KEY_CHOICE, ANALYST, "digest_day", "monday", .choices = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"},
	{"notify.digest.time", KEY_STRING, ANALYST, "digest_time", "09:00"},

	{"web.endpoint", KEY_STRING, MASTER | SIGNER | WEB, "endpoint", "localhost:9287", .owner = KEY_LISTENER},
	{"web.url", KEY_STRING, MASTER | WEB | ANALYST | FETCHER, "web_url"},
	{"web.trace_url", KEY_STRING, WEB | ANALYST, "web_trace_url"},
	{"web.htpasswd", KEY_STRING, WEB, "web_htpasswd"},
	{"web.allow_unauthenticated", KEY_BOOL, MASTER, "allow_unauthenticated", "false", .owner = KEY_LISTENER},
	{"web.allow_from", KEY_LIST, WEB, "allow_from", .owner = KEY_LISTENER},
	LISTENER_TLS("web.", WEB, 0),

	{"service.pipelines.traces.receivers", KEY_LIST, ALL, "trace_receivers"},
	{"service.pipelines.traces.processors", KEY_LIST, ALL, "trace_processors"},
	{"service.pipelines.traces.exporters", KEY_LIST, ALL, "trace_exporters"},
	{"service.pipelines.metrics.receivers", KEY_LIST, ALL, "metric_receivers"},
	{"service.pipelines.metrics.processors", KEY_LIST, ALL, "metric_processors"},
	{"service.pipelines.metrics.exporters", KEY_LIST, ALL, "metric_exporters"},
	{0},
};

const struct key keys_receiver[] = {
	/* Every role reads it, so that all number the listeners alike. */
	{"endpoint", KEY_STRING, LOADER_ALL_ROLES, "endpoint", "localhost:9286", .owner = KEY_LISTENER},
	{"health_path", KEY_STRING, WORKER, "health_path", "/health", .owner = KEY_LISTENER},
	LISTENER_TLS("", WORKER, 0),
	{"instances", KEY_LIST, SPANS | LEDGER, "instances"},
	{"secret", KEY_LIST, WORKER, "secrets"},
	{"signing_token", KEY_LIST, WORKER, "signing_tokens", .types = GITLAB},
	{"signature_tolerance", KEY_DURATION, WORKER, "signature_tolerance", "5m", "1s", .types = GITLAB | BUILDKITE},
	{"required_headers", KEY_MAP, WORKER, "required_headers"},
	{"allow_from", KEY_LIST, WORKER, "allow_from"},
	{"allow_unauthenticated", KEY_BOOL, MASTER, "allow_unauthenticated", "false"},

	{"limits.max_body_size", KEY_SIZE, WORKER, "max_body_size", "25MiB", "1KiB", "25MiB"},
	{"limits.max_header_size", KEY_SIZE, SERVERS, "max_header_size", "16KiB", "1KiB", "80KiB", .owner = KEY_DAEMON},
	{"limits.handshake_timeout", KEY_DURATION, SERVERS, "handshake_timeout", "5s", "10ms", "1h", .owner = KEY_DAEMON},
	{"limits.header_timeout", KEY_DURATION, SERVERS, "header_timeout", "5s", "10ms", "1h", .owner = KEY_DAEMON},
	{"limits.body_timeout", KEY_DURATION, SERVERS, "body_timeout", "15s", "10ms", "1h", .owner = KEY_DAEMON},
	{"limits.idle_timeout", KEY_DURATION, SERVERS, "idle_timeout", "60s", "10ms", "1h", .owner = KEY_DAEMON},
	{"limits.max_connections", KEY_INTEGER, WORKER, "max_connections", "1024", "2", "100000", .owner = KEY_DAEMON},
	{"limits.max_connections_per_source", KEY_INTEGER, WORKER, "max_connections_per_source", "256", "1", "100000", .owner = KEY_DAEMON},
	{"limits.max_unverified_size", KEY_SIZE, WORKER, "max_unverified_size", "64MiB", "1KiB", "1GiB", .owner = KEY_DAEMON},
	{"limits.max_buffered_size", KEY_SIZE, WORKER, "max_buffered_size", "256MiB", "1KiB", "1GiB", .owner = KEY_DAEMON},

	{"traces.url_path", KEY_STRING, WORKER, "url_path"},
	{"traces.refs", KEY_LIST, SPANS, "refs"},
	{"traces.projects", KEY_LIST, SPANS | LEDGER | FETCHER, "projects"},
	{"traces.default_branches", KEY_MAP, SPANS, "default_branches", .types = CIRCLECI},
	{"traces.on_retry", KEY_CHOICE, SPANS, "retry_same_trace", "new_trace", .choices = "new_trace|same_trace"},
	{"traces.stage_spans", KEY_BOOL, SPANS, "stage_spans", "false"},
	{"traces.job_span_kind", KEY_CHOICE, SPANS, "job_span_export", "default", .choices = "default|export", .types = GITLAB},
	{"traces.ids", KEY_CHOICE, SPANS, "hashed_ids", "gitlab", .choices = "gitlab|hashed", .types = GITLAB},
	{"traces.include_user_attributes", KEY_BOOL, SPANS, "user_attributes", "false"},
	{"traces.variables", KEY_LIST, SPANS, "variables"},
	{"traces.service_name", KEY_STRING, SPANS, "service_name"},
	{"traces.resource_attributes", KEY_MAP, SPANS | METRICS, "resource_attributes"},

	{"metrics.branches", KEY_LIST, SPANS, "branches"},
	{"metrics.runner_classes", KEY_MAP, SPANS, "runner_classes"},
	{"metrics.buckets", KEY_LIST, LEDGER, "buckets", .owner = KEY_DAEMON},
	{"metrics.max_series", KEY_INTEGER, LEDGER | METRICS, "max_series", "5000", "1", "20000", .owner = KEY_DAEMON},
	{"metrics.expiry", KEY_DURATION, LEDGER, "series_expiry", "30d", "1s", "3650d", .owner = KEY_DAEMON},
	{"metrics.active_timeout", KEY_DURATION, LEDGER | ANALYST, "active_timeout", "1d", "1s", "365d", .owner = KEY_DAEMON},
	{"metrics.interval", KEY_DURATION, METRICS, "push_interval", "1m", "100ms", "1d", .owner = KEY_DAEMON},

	{"jobs.token", KEY_LIST, WORKER, "job_tokens"},
	{"jobs.requests_per_second", KEY_INTEGER, WORKER, "push_rate", "100", "1", "1000", .owner = KEY_DAEMON},
	{"jobs.max_size", KEY_SIZE, LEDGER, "push_storage", "64MiB", "1KiB", .owner = KEY_DAEMON},
	{"jobs.max_names", KEY_INTEGER, LEDGER, "push_names", "100", "1", "1000", .owner = KEY_DAEMON},
	{"jobs.expiry", KEY_DURATION, LEDGER, "push_expiry", "1d", "1s", "30d", .owner = KEY_DAEMON},

	{"api.url", KEY_STRING, API, "api_url"},
	{"api.token", KEY_STRING, FETCHER, "api_token"},
	{"api.app.id", KEY_STRING, SIGNER, "api_app_id", .types = GITHUB},
	{"api.app.key_file", KEY_FILE, SIGNER, "api_app_key", .types = GITHUB},
	{"api.instance", KEY_STRING, API, "api_instance"},
	{"api.tls.ca_file", KEY_FILE, FETCHER, "api_ca"},
	{"api.proxy_url", KEY_STRING, FETCHER, "api_proxy"},
	{"api.requests_per_minute", KEY_INTEGER, FETCHER, "api_rate", "1000", "1", "600000"},
	{"api.timeout", KEY_DURATION, FETCHER | LEDGER, "api_timeout", "30s", "1s", "1h"},
	{"api.include_command_lines", KEY_BOOL, PARSER, "api_command_lines", "false"},
	{"api.catch_up.interval", KEY_DURATION, LEDGER, "catch_up_interval", "10m", "0", "30d"},
	{"api.catch_up.max_age", KEY_DURATION, LEDGER, "catch_up_age", "30d", "1m", "3650d"},

	{"comments.token", KEY_STRING, FETCHER, "comment_token"},
	{"comments.app.id", KEY_STRING, SIGNER, "comment_app_id", .types = GITHUB},
	{"comments.app.key_file", KEY_FILE, SIGNER, "comment_app_key", .types = GITHUB},
	{"comments.min_added", KEY_DURATION, ANALYST, "comment_min_added", "2m", "0", "30d"},
	{0},
};

const struct key keys_exporter[] = {
	{"endpoint", KEY_STRING, EXPORTER, "endpoint", .types = SENDS},
	{"traces_endpoint", KEY_STRING, EXPORTER, "traces_endpoint", .types = HTTP},
	{"metrics_endpoint", KEY_STRING, EXPORTER, "metrics_endpoint", .types = HTTP},
	{"headers", KEY_MAP, EXPORTER, "headers", .types = SENDS},
	{"compression", KEY_CHOICE, EXPORTER, "gzip", "gzip", .choices = "none|gzip", .types = OTLP},
	{"timeout", KEY_DURATION, EXPORTER, "timeout", "30s", "0", "1h", .types = SENDS},
	{"tls.ca_file", KEY_FILE, EXPORTER, "ca", .types = SENDS},
	{"proxy_url", KEY_STRING, EXPORTER, "proxy_url", .types = SENDS},
	{"tls.cert_file", KEY_FILE, EXPORTER, "cert", .types = SENDS},
	{"tls.key_file", KEY_FILE, EXPORTER, "key", .types = SENDS},
	{"tls.insecure", KEY_BOOL, EXPORTER, "insecure", "false", .types = OTLP},
	{"tls.insecure_skip_verify", KEY_BOOL, EXPORTER, "insecure_skip_verify", "false", .types = SENDS},
	{"retry_on_failure.initial_interval", KEY_DURATION, EXPORTER, "retry_initial", "1s", "1ms", "1d", .types = OTLP},
	{"retry_on_failure.max_interval", KEY_DURATION, EXPORTER, "retry_max", "30s", "1ms", "1d", .types = OTLP},
	{"retry_on_failure.max_elapsed_time", KEY_DURATION, EXPORTER, "retry_elapsed", "0", "0", .types = OTLP},
	{"sending_queue.max_size", KEY_SIZE, LEDGER, "quota", "1GiB", "16KiB", .types = OTLP},
	{"sending_queue.on_full", KEY_CHOICE, LEDGER, "drop_oldest", "refuse", .choices = "refuse|drop_oldest", .types = OTLP},
	{"max_request_size", KEY_SIZE, LEDGER | SPANS | METRICS, "max_request_size", "990000", "16KiB", "32MiB", .types = OTLP},
	{"max_attributes", KEY_INTEGER, SPANS, "max_attributes", "8192", "256", "1000000", .types = OTLP},
	{"endpoint", KEY_STRING, MASTER | SIGNER | METRICS, "endpoint", "localhost:9464", .types = SCRAPED, .owner = KEY_LISTENER},
	{"allow_from", KEY_LIST, METRICS, "allow_from", .types = SCRAPED, .owner = KEY_LISTENER},
	{"bearer_token", KEY_LIST, METRICS, "bearer_tokens", .types = SCRAPED, .owner = KEY_LISTENER},
	{"allow_unauthenticated", KEY_BOOL, MASTER, "allow_unauthenticated", "false", .types = SCRAPED, .owner = KEY_LISTENER},
	LISTENER_TLS("", METRICS, SCRAPED),
	{0},
};

const struct key keys_destination[] = {
	{"url", KEY_STRING, EXPORTER, "endpoint"},
	{"headers", KEY_MAP, EXPORTER, "headers"},
	{"projects", KEY_LIST, ANALYST, "projects"},
	{"teams", KEY_LIST, ANALYST, "teams"},
	{"events", KEY_LIST, ANALYST, "events"},
	{"timeout", KEY_DURATION, EXPORTER, "timeout", "30s", "10ms", "5m"},
	{"tls.ca_file", KEY_FILE, EXPORTER, "ca"},
	{"proxy_url", KEY_STRING, EXPORTER, "proxy_url"},
	{"retry_on_failure.initial_interval", KEY_DURATION, EXPORTER, "retry_initial", "1s", "1ms", "1d"},
	{"retry_on_failure.max_interval", KEY_DURATION, EXPORTER, "retry_max", "30s", "1ms", "1d"},
	{"retry_on_failure.max_denied_time", KEY_DURATION, LEDGER, "retry_denied", "1h", "0", "30d"},
	{"sending_queue.max_size", KEY_SIZE, LEDGER, "quota", "16MiB", "1KiB"},
	{0},
};

/* clang-format on */

const struct keys_receiver_type keys_receiver_types[] = {
    {"gitlab", SYSTEM__GITLAB, "/v0.1/traces"},
    {"github", SYSTEM__GITHUB},
    {"circleci", SYSTEM__CIRCLECI},
    {"buildkite", SYSTEM__BUILDKITE},
    {"gitea", SYSTEM__GITEA},
    {0},
};

const struct keys_exporter_type keys_exporter_types[] = {
    {"otlp_http", EXPORTER__TYPE__OTLP_HTTP},
    {"otlphttp", EXPORTER__TYPE__OTLP_HTTP},
    {"otlp_grpc", EXPORTER__TYPE__OTLP_GRPC},
    {"otlp", EXPORTER__TYPE__OTLP_GRPC},
    {"debug", EXPORTER__TYPE__DEBUG},
    {"prometheus", EXPORTER__TYPE__PROMETHEUS},
    {"pushgateway", EXPORTER__TYPE__PUSHGATEWAY},
    {0},
};

const struct keys_exporter_type keys_destination_types[] = {
    {"slack", EXPORTER__TYPE__SLACK},
    {"webhook", EXPORTER__TYPE__WEBHOOK},
    {0},
};

const struct key *
keys_find(const struct key *table, const char *path)
{
	for (; table->path != NULL; table++)
		if (strcmp(table->path, path) == 0)
			return table;
	return NULL;
}
