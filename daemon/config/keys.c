#include "daemon/config/keys.h"

#include <string.h>

#include "common/role.h"
#include "daemon/config/loader.h"

#define ALL (LOADER_ALL_ROLES | LOADER_TRANSLATE)
#define MASTER ROLE_BIT(ROLE_MASTER)
#define LEDGER ROLE_BIT(ROLE_LEDGER)
#define SIGNER ROLE_BIT(ROLE_SIGNER)
#define WORKER ROLE_BIT(ROLE_WORKER)
#define EXPORTER ROLE_BIT(ROLE_EXPORTER)
#define PARSER ROLE_BIT(ROLE_PARSER)
#define FETCHER ROLE_BIT(ROLE_FETCHER)
#define METRICS ROLE_BIT(ROLE_METRICS)
#define SERVERS (WORKER | METRICS)
#define SPANS (WORKER | PARSER | LOADER_TRANSLATE) /* the roles that build spans */

#define GITLAB "receivers.gitlab."
#define HTTP KEYS_EXPORTER(OTLP_HTTP)
#define OTLP (HTTP | KEYS_EXPORTER(OTLP_GRPC))
#define SENDS (OTLP | KEYS_EXPORTER(PUSHGATEWAY))
#define SCRAPED KEYS_EXPORTER(PROMETHEUS)

/* clang-format off */
const struct key keys_config[] = {
	{"daemon.workers", KEY_INTEGER, MASTER, "workers", "2", "1", "64"},
	{"daemon.user", KEY_STRING, MASTER, "user", "_pipetrace"},
	{"daemon.state_dir", KEY_STRING, MASTER | LEDGER | LOADER_CTL, "state_dir"},
	{"daemon.shutdown_timeout", KEY_DURATION, ALL, "shutdown_timeout", "10s", "100ms", "1h"},
	{"daemon.allow_unconfined", KEY_BOOL, ALL, "allow_unconfined", "false"},
	{"daemon.storage.max_size", KEY_SIZE, LEDGER, "storage_size", "4GiB", "4MiB"},
	{"daemon.storage.retention", KEY_DURATION, LEDGER, "retention", "120d", "1s", "3650d"},
	{"daemon.tracing.enabled", KEY_BOOL, WORKER, "self_tracing", "false"},
	{"daemon.tracing.sampling_percentage", KEY_REAL, WORKER, "self_percentage", "1", "0", "100"},
	{"daemon.log.level", KEY_CHOICE, ALL, "log_level", "info", .choices = "error|warn|info|debug"},
	{"daemon.log.format", KEY_CHOICE, ALL, "log_json", "text", .choices = "text|json"},
	{"daemon.log.output", KEY_CHOICE, ALL, "log_syslog", "stderr", .choices = "stderr|syslog"},

	{GITLAB "endpoint", KEY_STRING, MASTER, "endpoint", "localhost:9286"},
	{GITLAB "health_path", KEY_STRING, WORKER, "health_path", "/health"},
	{GITLAB "tls.cert_file", KEY_FILE, WORKER | SIGNER, "cert"},
	{GITLAB "tls.key_file", KEY_FILE, SIGNER, "key"},
	{GITLAB "tls.client_ca_file", KEY_FILE, WORKER, "client_ca"},
	{GITLAB "tls.min_version", KEY_CHOICE, WORKER, "tls_min_13", "1.2", .choices = "1.2|1.3"},
	{GITLAB "secret", KEY_LIST, WORKER, "secrets"},
	{GITLAB "signing_token", KEY_LIST, WORKER, "signing_tokens"},
	{GITLAB "signature_tolerance", KEY_DURATION, WORKER, "signature_tolerance", "5m", "1s"},
	{GITLAB "required_headers", KEY_MAP, WORKER, "required_headers"},
	{GITLAB "allow_from", KEY_LIST, WORKER, "allow_from"},
	{GITLAB "allow_unauthenticated", KEY_BOOL, MASTER, "allow_unauthenticated", "false"},

	{GITLAB "limits.max_body_size", KEY_SIZE, WORKER, "max_body_size", "25MiB", "1KiB", "25MiB"},
	{GITLAB "limits.max_header_size", KEY_SIZE, SERVERS, "max_header_size", "16KiB", "1KiB", "80KiB"},
	{GITLAB "limits.handshake_timeout", KEY_DURATION, WORKER, "handshake_timeout", "5s", "10ms", "1h"},
	{GITLAB "limits.header_timeout", KEY_DURATION, SERVERS, "header_timeout", "5s", "10ms", "1h"},
	{GITLAB "limits.body_timeout", KEY_DURATION, SERVERS, "body_timeout", "15s", "10ms", "1h"},
	{GITLAB "limits.idle_timeout", KEY_DURATION, SERVERS, "idle_timeout", "60s", "10ms", "1h"},
	{GITLAB "limits.max_connections", KEY_INTEGER, WORKER, "max_connections", "1024", "2", "100000"},
	{GITLAB "limits.max_connections_per_source", KEY_INTEGER, WORKER, "max_connections_per_source", "256", "1", "100000"},
	{GITLAB "limits.max_unverified_size", KEY_SIZE, WORKER, "max_unverified_size", "64MiB", "1KiB", "1GiB"},
	{GITLAB "limits.max_buffered_size", KEY_SIZE, WORKER, "max_buffered_size", "256MiB", "1KiB", "1GiB"},

	{GITLAB "traces.url_path", KEY_STRING, WORKER, "url_path", "/v0.1/traces"},
	{GITLAB "traces.refs", KEY_LIST, SPANS, "refs"},
	{GITLAB "traces.projects", KEY_LIST, SPANS, "projects"},
	{GITLAB "traces.on_retry", KEY_CHOICE, SPANS, "retry_same_trace", "new_trace", .choices = "new_trace|same_trace"},
	{GITLAB "traces.stage_spans", KEY_BOOL, SPANS, "stage_spans", "false"},
	{GITLAB "traces.job_span_kind", KEY_CHOICE, SPANS, "job_span_export", "default", .choices = "default|export"},
	{GITLAB "traces.ids", KEY_CHOICE, SPANS, "hashed_ids", "gitlab", .choices = "gitlab|hashed"},
	{GITLAB "traces.include_user_attributes", KEY_BOOL, SPANS, "user_attributes", "false"},
	{GITLAB "traces.variables", KEY_LIST, SPANS, "variables"},
	{GITLAB "traces.service_name", KEY_STRING, SPANS, "service_name"},
	{GITLAB "traces.resource_attributes", KEY_MAP, SPANS | METRICS, "resource_attributes"},

	{GITLAB "metrics.branches", KEY_LIST, SPANS, "branches"},
	{GITLAB "metrics.runner_classes", KEY_MAP, SPANS, "runner_classes"},
	{GITLAB "metrics.buckets", KEY_LIST, LEDGER, "buckets"},
	{GITLAB "metrics.max_series", KEY_INTEGER, LEDGER, "max_series", "5000", "1", "20000"},
	{GITLAB "metrics.expiry", KEY_DURATION, LEDGER, "series_expiry", "30d", "1s", "3650d"},
	{GITLAB "metrics.active_timeout", KEY_DURATION, LEDGER, "active_timeout", "1d", "1s", "365d"},
	{GITLAB "metrics.interval", KEY_DURATION, METRICS, "push_interval", "1m", "100ms", "1d"},

	{GITLAB "jobs.token", KEY_LIST, WORKER, "job_tokens"},
	{GITLAB "jobs.requests_per_second", KEY_INTEGER, WORKER, "push_rate", "100", "1", "1000"},
	{GITLAB "jobs.max_size", KEY_SIZE, LEDGER, "push_storage", "64MiB", "1KiB"},
	{GITLAB "jobs.max_names", KEY_INTEGER, LEDGER, "push_names", "100", "1", "1000"},
	{GITLAB "jobs.expiry", KEY_DURATION, LEDGER, "push_expiry", "1d", "1s", "30d"},

	{GITLAB "api.url", KEY_STRING, FETCHER | LEDGER, "api_url"},
	{GITLAB "api.token", KEY_STRING, FETCHER, "api_token"},
	{GITLAB "api.instance", KEY_STRING, LEDGER, "api_instance"},
	{GITLAB "api.tls.ca_file", KEY_FILE, FETCHER, "api_ca"},
	{GITLAB "api.proxy_url", KEY_STRING, FETCHER, "api_proxy"},
	{GITLAB "api.requests_per_minute", KEY_INTEGER, FETCHER, "api_rate", "1000", "1", "600000"},
	{GITLAB "api.timeout", KEY_DURATION, FETCHER, "api_timeout", "30s", "1s", "1h"},
	{GITLAB "api.include_command_lines", KEY_BOOL, PARSER, "api_command_lines", "false"},
	{GITLAB "api.catch_up.interval", KEY_DURATION, LEDGER, "catch_up_interval", "10m", "0", "30d"},
	{GITLAB "api.catch_up.max_age", KEY_DURATION, LEDGER, "catch_up_age", "30d", "1m", "3650d"},

	{"processors.batch.timeout", KEY_DURATION, LEDGER, "batch_timeout", "200ms", "0", "1h"},
	{"processors.probabilistic_sampler.sampling_percentage", KEY_REAL, SPANS, "sampling_percentage", "100", "0", "100"},

	{"service.pipelines.traces.receivers", KEY_LIST, ALL, "trace_receivers"},
	{"service.pipelines.traces.processors", KEY_LIST, ALL, "trace_processors"},
	{"service.pipelines.traces.exporters", KEY_LIST, ALL, "trace_exporters"},
	{"service.pipelines.metrics.receivers", KEY_LIST, ALL, "metric_receivers"},
	{"service.pipelines.metrics.processors", KEY_LIST, ALL, "metric_processors"},
	{"service.pipelines.metrics.exporters", KEY_LIST, ALL, "metric_exporters"},
	{0},
};

const struct key keys_exporter[] = {
	{"endpoint", KEY_STRING, EXPORTER, "endpoint", .exporters = SENDS},
	{"traces_endpoint", KEY_STRING, EXPORTER, "traces_endpoint", .exporters = HTTP},
	{"metrics_endpoint", KEY_STRING, EXPORTER, "metrics_endpoint", .exporters = HTTP},
	{"headers", KEY_MAP, EXPORTER, "headers", .exporters = SENDS},
	{"compression", KEY_CHOICE, EXPORTER, "gzip", "gzip", .choices = "none|gzip", .exporters = OTLP},
	{"timeout", KEY_DURATION, EXPORTER, "timeout", "30s", "0", "1h", .exporters = SENDS},
	{"tls.ca_file", KEY_FILE, EXPORTER, "ca", .exporters = SENDS},
	{"proxy_url", KEY_STRING, EXPORTER, "proxy_url", .exporters = SENDS},
	{"tls.cert_file", KEY_FILE, EXPORTER, "cert", .exporters = SENDS},
	{"tls.key_file", KEY_FILE, EXPORTER, "key", .exporters = SENDS},
	{"tls.insecure", KEY_BOOL, EXPORTER, "insecure", "false", .exporters = OTLP},
	{"tls.insecure_skip_verify", KEY_BOOL, EXPORTER, "insecure_skip_verify", "false", .exporters = SENDS},
	{"retry_on_failure.initial_interval", KEY_DURATION, EXPORTER, "retry_initial", "1s", "1ms", "1d", .exporters = OTLP},
	{"retry_on_failure.max_interval", KEY_DURATION, EXPORTER, "retry_max", "30s", "1ms", "1d", .exporters = OTLP},
	{"retry_on_failure.max_elapsed_time", KEY_DURATION, EXPORTER, "retry_elapsed", "0", "0", .exporters = OTLP},
	{"sending_queue.max_size", KEY_SIZE, LEDGER, "quota", "1GiB", "16KiB", .exporters = OTLP},
	{"sending_queue.on_full", KEY_CHOICE, LEDGER, "drop_oldest", "refuse", .choices = "refuse|drop_oldest", .exporters = OTLP},
	{"max_request_size", KEY_SIZE, LEDGER | SPANS | METRICS, "max_request_size", "990000", "16KiB", "32MiB", .exporters = OTLP},
	{"max_attributes", KEY_INTEGER, SPANS, "max_attributes", "8192", "256", "1000000", .exporters = OTLP},
	{"endpoint", KEY_STRING, MASTER | METRICS, "listen", "localhost:9464", .exporters = SCRAPED},
	{"allow_from", KEY_LIST, METRICS, "allow_from", .exporters = SCRAPED},
	{0},
};

/* clang-format on */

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

const struct key *
keys_find(const struct key *table, const char *path)
{
	for (; table->path != NULL; table++)
		if (strcmp(table->path, path) == 0)
			return table;
	return NULL;
}
