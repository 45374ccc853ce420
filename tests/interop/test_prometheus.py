"""The metrics, judged by a real Prometheus, Pushgateway, promtool and Collector."""

import json
import math
import time

import pytest

from harness import metrics, programs, simulate
from harness.daemon import JOB_TOKEN
from harness.payloads import (EPOCH, downstream, job, job_hook, job_url, pipeline, project,
                              trace_id)
from harness.wait import wait_until
from otelcol import Collector
from servers import Prometheus, Pushgateway

DASHBOARD = json.loads((programs.ROOT / "etc/grafana/dashboard.json").read_text())
ALL = DASHBOARD["templating"]["list"][4]["allValue"]
HOSTILE = 'x"} 1\n# EOF\\ \u202e'
SERVER = "gitlab.example.com"
RECEIVER = {"jobs": {"token": JOB_TOKEN}, "metrics": {"interval": "100ms"}}


def feed(daemon):
    """Three attempts of `unit`: a failure and its retry, then a success. Returns the last hook."""
    for hit in 0, 1:
        unit = job("unit", started=30, finished=55, queued=4)
        body = pipeline([unit])
        daemon.push(job_url(unit),
                    f'cache_hit{{cache="npm"}} {hit}\nstep_duration_ms{{step="make"}} 8000')
        if not hit:
            daemon.store(job_hook(job("unit", "failed", 10, 20, id=unit["id"] - 10**6), body))
        daemon.store(body)
    return body


def expand(expression, period, job_name=ALL):
    for name, value in {"__range": period, "window": period, "repo": "acme/shop", "branch": "main",
                        "job": job_name, "server": ALL}.items():
        expression = expression.replace(f"${name}", value)
    return expression


def panels(prometheus, period, job_name=ALL, **options):
    return {panel["title"]: [prometheus.query(expand(target["expr"], period, job_name), **options)
                             for target in panel["targets"]] for panel in DASHBOARD["panels"]}


def test_dashboard_over_a_real_prometheus(start_daemon, sink, tmp_path):
    daemon = start_daemon(sink, receiver=RECEIVER, exporters=metrics.EXPORTER)
    with Prometheus(tmp_path, metrics.port_of(daemon)) as prometheus:
        def scraped(expression, value):
            wait_until(lambda: prometheus.query(f"sum({expression})") == {"": value}, expression)

        scraped("up", 1)
        last = feed(daemon)
        daemon.post(pipeline([job("new", "running", finished=None)], "running", finished=None))
        scraped("pipetrace_jobs_active", 1)
        scraped("pipetrace_cache_lookups_total", 2)
        scraped("pipetrace_events_total", 4)
        scraped("pipetrace_backlog_size_bytes", 0)
        found = panels(prometheus, "1h")
        assert found.pop("Webhooks by outcome")[0].keys() == {"stored", "unfinished"}
        assert list(found.pop("Unfinished jobs by runner class")[0].values()) == [1]
        # Quantiles are interpolated: the waits lie in the bucket from 2 to 5, the runs in 20 to 30.
        expected = {
            "Queue time, median": [{"": 3.5}], "Job duration, median": [{"": 25}],
            "Cache hit rate": [{"": 0.5}], "Retry rate": [{"": 1 / 3}], "Flake rate": [{"": 0.5}],
            "Job attempts": [{"": daemon.rows("SELECT sum(finished > 0) FROM attempts")[0][0]}],
            "Active pipelines": [{"": 1}],
            "Queue time by runner class": [{f"instance_type {SERVER}": 3.5},
                                           {f"instance_type {SERVER}": 4.85}],
            "Job duration by job, median": [{"unit": 25}],
            "Step duration by step, mean": [{"unit make": 8}],
            "Cache hit rate by job": [{"npm unit": 0.5}],
            "Retries and flakes": [{"": 1 / 3}, {"": 0.5}],
            "Pipeline duration by repo, mean": [{f"acme/shop {SERVER}": 100}],
            "Most time spent waiting": [{f"unit acme/shop {SERVER}": 12}],
            "Most flakes": [{f"unit acme/shop {SERVER}": 1}],
            "Backlog of traces": [{"otlp_http": 0}]}
        assert found == {title: list(map(pytest.approx, each)) for title, each in expected.items()}
        assert trace_id(last) in str(prometheus.ask(
            "query_exemplars", query="pipetrace_job_duration_seconds_bucket"))

        # A range that begins now holds an old series' rise and a new one's birth, and no more.
        began = time.time()
        # A scrape is dated at its start, so one that is under way must end before the event.
        scraped(f"timestamp(up) > bool {began}", 1)
        daemon.store(pipeline([job("unit"), job(HOSTILE)]))
        scraped("pipetrace_job_attempts_total", 5)
        now = time.time()
        period = f"{math.floor(1000 * (now - began))}ms"
        assert panels(prometheus, period, time=now)["Job attempts"] == [{"": 2}]
        assert panels(prometheus, period, "unit", time=now)["Job attempts"] == [{"": 1}]
        assert set(prometheus.ask("label/job_name/values")) == {"unit", HOSTILE}


def test_dashboard_counts_whole_pipelines_of_each_server(start_daemon, sink, tmp_path):
    daemon = start_daemon(sink, receiver=RECEIVER, exporters=metrics.EXPORTER)
    for _ in range(5):
        root = pipeline([job(finished=1800)], finished=1800)
        for _ in range(3):
            daemon.store(downstream(pipeline(finished=60), root))
        daemon.store(root)
    daemon.store(pipeline(in_project=project(instance="https://other.example.com")))
    running = pipeline([], "running", finished=None)
    daemon.post(running)
    daemon.post(downstream(pipeline([], "running", finished=None), running))
    with Prometheus(tmp_path, metrics.port_of(daemon)) as prometheus:
        wait_until(lambda: prometheus.query("sum(cicd_pipeline_run_active)") == {"": 2}, "a scrape")
        found = panels(prometheus, "1h")
    assert found["Pipeline duration by repo, mean"] == [
        {f"acme/shop {SERVER}": 1800, "acme/shop other.example.com": 100}]
    assert found["Active pipelines"] == [{"": 1}]


def test_dashboard_marks_a_finding_where_it_began(start_daemon, sink, tmp_path):
    daemon = start_daemon(sink, exporters=metrics.EXPORTER, notify={"interval": "1s"})
    history = simulate.slowdown(name=HOSTILE)
    simulate.feed(daemon, history, threads=1)
    (annotation,) = DASHBOARD["annotations"]["list"]
    with Prometheus(tmp_path, metrics.port_of(daemon)) as prometheus:
        def marks(job_name=ALL):
            data = prometheus.ask("query", query=expand(annotation["expr"], "1h", job_name))
            return data and data["result"]

        (mark,) = wait_until(marks, "the finding")
        assert marks("another") == []
    # With this option Grafana takes the value for the time, in milliseconds.
    assert annotation["useValueForTime"]
    assert float(mark["value"][1]) == 1000 * (EPOCH + history.runs[30].time)
    assert [mark["metric"][key] for key in annotation["tagKeys"].split(",")] == [
        "acme/shop", HOSTILE]
    assert mark["metric"]["cause"] == "slower"


def test_promtool(start_daemon, sink):
    daemon = start_daemon(sink, receiver=RECEIVER, exporters=metrics.EXPORTER)
    feed(daemon)
    daemon.store(pipeline([job(HOSTILE)]))
    daemon.post(pipeline([], "pending", finished=None))
    text = metrics.wait_for(daemon, 2, "pipetrace_cache_lookups_total").text
    for done in (programs.run("promtool", "check", "metrics", stdin=text.encode()),
                 programs.run("promtool", "test", "rules",
                              *programs.ROOT.glob("tests/interop/alerts*_test.yaml"), timeout=180)):
        assert done.returncode == 0, done.stdout + done.stderr


def test_pushgateway(start_daemon, sink, tmp_path):
    with Pushgateway(tmp_path) as gateway:
        daemon = start_daemon(sink, receiver=RECEIVER,
                              exporters={"pushgateway": {"endpoint": gateway.url}})
        feed(daemon)
        daemon.store(pipeline([job(HOSTILE)]))
        daemon.stop()
        found = metrics.Exposition(gateway.get("/metrics"))
    assert "not accepted" not in daemon.log
    assert found.total("pipetrace_job_attempts_total", job="pipetrace") == 4
    assert found.total("pipetrace_job_queue_seconds_sum", job_name=HOSTILE) == 4
    assert found.total("pipetrace_storing") == 1


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_collector_takes_the_metrics(start_daemon, tmp_path, protocol):
    with Collector(tmp_path, protocol) as collector:
        name = f"otlp_{protocol}"
        daemon = start_daemon(receiver=RECEIVER, exporters={name: {"endpoint": collector.url}},
                              service={"pipelines": {"metrics": {"exporters": [name]}}})
        last = feed(daemon)
        wait_until(lambda: '"sum": 16' in json.dumps(
            collector.metrics.get("pipetrace.step.duration")), "both steps")
        daemon.stop()
        found = collector.metrics
    queue, flakes = found["pipetrace.job.queue"], found["pipetrace.job.flakes"]["sum"]
    (point,) = queue["histogram"]["dataPoints"]
    assert (queue["unit"], queue["histogram"]["aggregationTemporality"]) == ("s", 2)
    assert (point["count"], point["sum"], point["bucketCounts"][:4]) == ("3", 12, list("0030"))
    assert len(point["bucketCounts"]) == len(point["explicitBounds"]) + 1
    assert 0 < int(point["startTimeUnixNano"]) <= int(point["timeUnixNano"])
    assert point["exemplars"][0]["traceId"] == trace_id(last)
    assert {pair["key"]: pair["value"]["stringValue"] for pair in point["attributes"]} == {
        "repo": "acme/shop", "branch": "main", "stage": "build", "job_name": "unit",
        "server": "gitlab.example.com", "runner_class": "instance_type"}
    assert flakes["isMonotonic"] and flakes["dataPoints"][0]["asDouble"] == 1
    assert found["pipetrace.storing"]["gauge"]["dataPoints"][0]["asDouble"] == 1
    assert "cicd.pipeline.run.duration" in found


@pytest.mark.parametrize("title, series, values, labels, expected", [
    ("Most flakes", 'pipetrace_job_flakes_total{server="s",repo="acme/shop",branch="main"}',
     "_x100 1x20", '{server="s",repo="acme/shop"}', 1),
    *[("Webhooks by outcome", 'pipetrace_events_total{outcome="invalid"}', values,
       '{outcome="invalid"}', expected)
      for values, expected in [("_x100 1x20", 1), ("5x100 7x20", 2), ("5x80 0x10 9x30", 9)]]],
    ids=["first-flake", "first-event", "rise", "restart"])
def test_dashboard_counts_a_first_sample(tmp_path, title, series, values, labels, expected):
    (panel,) = (each for each in DASHBOARD["panels"] if each["title"] == title)
    (tmp_path / "test.yaml").write_text(json.dumps({"tests": [{
        "interval": "1m", "input_series": [{"series": series, "values": values}],
        "promql_expr_test": [{"expr": f"round({expand(panel['targets'][0]['expr'], '1h')})",
                              "eval_time": "2h",
                              "exp_samples": [{"labels": labels, "value": expected}]}]}]}))
    done = programs.run("promtool", "test", "rules", tmp_path / "test.yaml")
    assert done.returncode == 0, done.stdout + done.stderr
