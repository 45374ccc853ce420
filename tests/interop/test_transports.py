"""Each transport against the real Collector, and a trace read back from a real Jaeger."""

import pytest
from harness.payloads import job, nanos, pipeline, trace_id
from harness.programs import translate
from otelcol import Collector
from servers import Jaeger, parent_of


@pytest.mark.parametrize("compression", ["gzip", "none"])
@pytest.mark.parametrize("security", ["clear", "tls", "mutual"])
@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_transport(start_daemon, tmp_path, ca, server_cert, protocol, security, compression):
    server, client = {}, {}
    if security != "clear":
        server, client = {"tls": dict(server_cert.config)}, {"ca_file": str(ca.cert)}
    if security == "mutual":
        server["tls"]["client_ca_file"] = str(ca.cert)
        client.update(ca.client().config)
    with Collector(tmp_path, protocol, **server) as collector:
        daemon = start_daemon(exporters={f"otlp_{protocol}": {
            "endpoint": collector.url, "compression": compression, "tls": client or None}})
        for jobs in (1, 1200, 2):
            body = pipeline([job(f"job {n}") for n in range(jobs)])
            daemon.store(body)
            assert collector.wait_for(2 * jobs + 1, trace_id=trace_id(body)) == translate(body)
        assert "tried again" not in daemon.log


def test_batch_over_the_grpc_limit_is_split(start_daemon, tmp_path):
    with Collector(tmp_path, "grpc", max_recv_msg_size_mib=1) as collector:
        daemon = start_daemon(processors={"batch": {"timeout": "1h"}}, exporters={"otlp": {
            "endpoint": collector.url, "max_request_size": "8MiB", "compression": "none",
            "retry_on_failure": {"initial_interval": "10ms"}}})
        for _ in range(10):
            daemon.store(pipeline([job(f"job {n}") for n in range(300)]))
        daemon.config["processors"]["batch"]["timeout"] = "0"
        daemon.reload_fully(daemon.config)
        assert not collector.wait_for(6010).repeats()


def test_trace_is_read_back_from_jaeger(start_daemon, tmp_path):
    with Jaeger(tmp_path) as jaeger:
        body = pipeline([job("unit", "failed")], "failed")
        start_daemon(jaeger).store(body)
        spans = jaeger.trace(trace_id(body), 3)
    root, unit, queued = spans["RUN acme/shop"], spans["unit"], spans["queued"]
    assert [parent_of(s) for s in (root, unit, queued)] == [None, root["spanID"], unit["spanID"]]
    assert (unit["startTime"], unit["duration"]) == (nanos(10) // 1000, 30 * 10**6)
    assert {tag["key"]: tag["value"] for tag in unit["tags"]}["error"] is True
