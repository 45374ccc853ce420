"""The metrics: what is counted, how it lasts, and its three ways out."""

import signal

import pytest

from harness import metrics, programs
from harness.daemon import JOB_TOKEN, make_config
from harness.gitlab_api import GitLab
from harness.joblogs import typical
from harness.load import Load
from harness.payloads import RUNNER, job, job_hook, job_url, pipeline, trace_id, trigger
from harness.sink import Answer
from harness.wait import countdown, wait_until

ATTEMPTS = "pipetrace_job_attempts_total"
JOB = {"repo": "acme/shop", "branch": "main", "stage": "build", "job_name": "compile"}


@pytest.fixture
def start(start_daemon, sink):
    def start(receiver=None, **settings):
        return start_daemon(sink, exporters=metrics.EXPORTER,
                            receiver={"metrics": settings or None, **(receiver or {})})
    return start


def test_each_attempt_is_counted_once(start):
    daemon, failed, passed = start(), job(status="failed", finished=20), job(started=30, queued=7)
    body = pipeline([passed, job("docs", "skipped", None, 50)])
    body["bridges"] = [trigger()]
    for event in 2 * [job_hook(passed, body), body, job_hook(failed, body)]:
        assert daemon.post(event).status == 200
    found = metrics.scrape(daemon)
    assert found.values(ATTEMPTS, "job_name") == {"compile", "docs"}
    assert [found.total(ATTEMPTS, result=r, **JOB) for r in ("success", "failure")] == [1, 1]
    assert found.total("pipetrace_job_retries_total", **JOB) == 1
    assert found.total("pipetrace_job_flakes_total", **JOB) == 1
    assert found.total("pipetrace_job_queue_seconds_sum", runner_class="instance_type") == 11
    assert [found.total("pipetrace_job_duration_seconds_bucket", le=le)
            for le in ("5", "10", "+Inf")] == [0, 2, 2]
    assert [found.total("cicd_pipeline_run_duration_seconds_sum", cicd_pipeline_run_state=state)
            for state in ("pending", "executing")] == [10, 90]
    assert found.total("cicd_pipeline_run_errors_total") == 0
    daemon.store(pipeline([job(status="failed")], "failed"))
    metrics.wait_for(daemon, 1, "cicd_pipeline_run_errors_total", error_type="failure",
                     repo="acme/shop", branch="main", cicd_pipeline_name="acme/shop")
    metrics.wait_for(daemon, 1, "pipetrace_storing")
    assert daemon.request("GET", "/metrics").status == 404


def test_steps_from_logs_and_pushes_but_not_from_a_backfill(start, make_sink):
    gitlab, past, live = make_sink(GitLab), pipeline(), pipeline()
    daemon = start({**gitlab.config(), "jobs": {"token": JOB_TOKEN}})
    for body in past, live:
        gitlab.add(body)
        gitlab.logs[body["builds"][0]["id"]] = typical()
    daemon.store(live)
    metrics.wait_for(daemon, 1, "pipetrace_cache_lookups_total", cache="runner", result="hit")
    for _ in range(2):
        daemon.push(job_url(live["builds"][0]),
                    'step_duration_ms{step="lint"} 1500\ncache_hit{cache="npm"} 0')
        metrics.wait_for(daemon, 1.5, "pipetrace_step_duration_seconds_sum", step="lint", **JOB)
    assert daemon.ctl("backfill", "--project", "acme/shop", "--since", "2020-01-01").returncode == 0
    assert daemon.rows("SELECT count(*) FROM attempts") == [(2,)]
    found = metrics.scrape(daemon)
    assert found.total(ATTEMPTS) == 1
    assert found.total("pipetrace_step_duration_seconds_count", step="restore_cache") == 1
    assert {(labels["cache"], labels["result"]): value for _, labels, value, _
            in found.where("pipetrace_cache_lookups_total")} == {
        ("runner", "hit"): 1, ("runner", "miss"): 0, ("npm", "hit"): 0, ("npm", "miss"): 1,
        ("image_layer", "hit"): 2, ("image_layer", "miss"): 1}


def test_counts_match_the_ledger_through_kills_and_snapshots(start):
    daemon = start()
    with Load(daemon, jobs=60) as load:
        for _ in range(3):
            load.advance(40)
            daemon.kill(*wait_until(lambda: daemon.pids("ledger"), "a ledger"))
        load.advance(100)
    before = metrics.scrape(daemon, metrics.OPEN_METRICS)
    assert [(before.total(ATTEMPTS),)] == daemon.rows("SELECT count(*) FROM attempts")
    assert daemon.rows("SELECT count(*) FROM tallies")[0][0] < 100
    daemon.kill_all()
    after = metrics.scrape(daemon.start(), metrics.OPEN_METRICS)
    for name in ATTEMPTS, "pipetrace_job_attempts_created", "pipetrace_job_queue_seconds_bucket":
        assert after.where(name) == before.where(name) != []


def test_exemplars_lead_only_to_traces_that_were_sent(start):
    daemon, body = start(), pipeline()
    daemon.store(body)
    found = metrics.scrape(daemon, metrics.OPEN_METRICS)
    assert found.text.endswith("# EOF\n") and "trace_id" not in metrics.scrape(daemon).text
    assert [(labels["le"], trace) for _, labels, _, trace in found.where(
        "pipetrace_job_duration_seconds_bucket") if trace] == [("30", trace_id(body))]
    daemon.config["processors"]["probabilistic_sampler"] = {"sampling_percentage": 0}
    del daemon.config["service"]["pipelines"]["traces"]["processors"]
    daemon.reload_fully(daemon.config)
    daemon.store(pipeline([job("unsampled")]))
    assert [sample[2:] for sample in metrics.scrape(daemon, metrics.OPEN_METRICS).where(
        ATTEMPTS, job_name="unsampled")] == [(1, None)]


def test_labels_follow_the_rules(start):
    daemon = start(branches=["release/*"], buckets=[0.5, "1m"], runner_classes={
        "gpu": "tag:cuda*, description:*-gpu", "mac": "macos"})
    runners = {"gpu": {"description": "big-gpu"}, "mac": {"tags": ["x", "macos"]},
               "instance_type": {"description": "cuda"}}
    hostile = 'a"} 1\n# EOF\\'
    for ref, fields in [("release/1", {}), ("topic", {}), ("v1", {"tag": True}),
                        ("main", {"source": "merge_request_event"})]:
        daemon.store(pipeline([job(hostile if name == "mac" else name, runner={**RUNNER, **runner})
                               for name, runner in runners.items()], ref=ref, **fields))
    found, name = metrics.scrape(daemon), "pipetrace_job_queue_seconds_bucket"
    assert found.values(name, "branch") == {"release/1", "other", "tag", "merge_request"}
    assert found.values(name, "le") == {"0.5", "60", "+Inf"}
    assert {labels["job_name"]: labels["runner_class"] for _, labels, _, _ in found.where(name)} \
        == {"gpu": "gpu", hostile: "mac", "instance_type": "instance_type"}

    daemon.config["receivers"]["gitlab"]["metrics"]["buckets"] = [10]
    daemon.configure(daemon.config)
    found = metrics.scrape(daemon.restart())
    assert found.total(ATTEMPTS) == 12 and found.values(name, "le") <= {"10", "+Inf"}


def test_series_are_capped_and_totals_kept(start):
    daemon = start(max_series=3)
    daemon.store(pipeline([job(f"job {n}") for n in range(10)]))
    found = metrics.scrape(daemon)
    assert (len(found.where(ATTEMPTS)), found.total(ATTEMPTS, result="success")) == (4, 10)
    assert found.total(ATTEMPTS, job_name="__overflow__") == 7
    assert found.total("pipetrace_series_overflow_total") == 3 * 7


def test_idle_series_expire(start):
    daemon = start(expiry="2s", max_series=1)
    for name in "old", "new":
        metrics.wait_for(daemon, 0, ATTEMPTS)
        due = countdown(2)
        daemon.store(pipeline([job(name)]))
        assert metrics.scrape(daemon).values(ATTEMPTS, "job_name") == {name} or due()


def test_active_pipelines_end_or_time_out(start):
    daemon, name = start(active_timeout="3s"), "cicd_pipeline_run_active"
    ending = pipeline([job(status="running", finished=None)], "running", finished=None)
    due = countdown(3)
    for body in ending, pipeline([], "pending", finished=None):
        daemon.post(body)
    found = metrics.scrape(daemon)
    assert [found.total(name, cicd_pipeline_run_state=s)
            for s in ("pending", "executing")] == [1, 1] or due()
    daemon.store(pipeline(id=ending["object_attributes"]["id"]))
    assert metrics.scrape(daemon).total(name, cicd_pipeline_run_state="executing") == 0
    assert len(metrics.wait_for(daemon, 0, name).where(name)) == 2


def test_health_shows_a_backlog(start, sink):
    daemon = start()
    sink.stop()
    daemon.store(pipeline())
    found = metrics.wait_for(daemon, 0, "pipetrace_exporter_up", exporter="otlp_http")
    assert found.total("pipetrace_backlog_size_bytes") == daemon.exporter()["backlog_bytes"] > 0
    sink.start()
    metrics.wait_for(daemon, 3, "pipetrace_exporter_spans_total", outcome="delivered")
    metrics.wait_for(daemon, 1, "pipetrace_events_total", outcome="stored")


def test_listener(start, start_daemon):
    daemon = start()
    assert metrics.request(daemon, path="/")[0] == 404
    assert metrics.request(daemon, "POST")[0] == 405
    daemon.kill(*daemon.pids("metrics"), signal.SIGKILL)
    daemon.store(pipeline())
    metrics.wait_for(daemon, 1, ATTEMPTS)
    daemon.config["exporters"]["prometheus"] = {"endpoint": "localhost:0"}
    assert "needs a restart" in daemon.reload(daemon.config)
    closed = start_daemon(exporters={"prometheus": {
        "endpoint": "127.0.0.1:0", "allow_from": ["127.0.0.2"]}})
    with pytest.raises(ConnectionError):
        metrics.request(closed)


def test_otlp_is_split_outlasts_a_refusal_and_is_flushed_at_the_end(start_daemon, sink):
    daemon = start_daemon(sink, receiver={"metrics": {"interval": "100ms"}},
                          exporter={"max_request_size": "16KiB", "headers": {"x-key": "k"}},
                          service={"pipelines": {"metrics": {"exporters": ["otlp_http"]}}})
    sink.script(Answer(503))
    daemon.wait_for_log(r"(?s)metrics were not accepted \(HTTP 503.*metrics are accepted again")
    daemon.config["receivers"]["gitlab"]["metrics"]["interval"] = "1h"
    daemon.configure(daemon.config)
    daemon.stop()
    sink.requests.clear()
    daemon.start()
    sink.wait_for_requests(1)  # the first round, which has no job yet
    daemon.store(pipeline([job(f"job-{n:03}") for n in range(100)]))
    daemon.stop()
    requests = [request for request in sink.pushes if b"job-0" in request.body]
    assert {(r.path, r.headers["x-key"]) for r in requests} == {("/v1/metrics", "k")}
    assert len(requests) > 1 and max(len(request.body) for request in requests) <= 16384
    assert sum(request.body.count(b"job-099") for request in requests) == 5


def test_otlp_only_when_asked_for(start_daemon, sink):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": sink.url}
    assert not start_daemon(env=env).pids("metrics")
    daemon = start_daemon(env={**env, "OTEL_METRICS_EXPORTER": "otlp",
                               "OTEL_METRIC_EXPORT_INTERVAL": "100"})
    daemon.store(pipeline())
    wait_until(lambda: any(b"pipetrace.job.attempts" in r.body for r in sink.pushes), "metrics")
    assert len(daemon.settle(sink)) == 3


@pytest.mark.parametrize("changes, cause", [
    ({"receiver": {"metrics": {"buckets": [5, 5]}}}, "not above the bucket before it"),
    ({"receiver": {"metrics": {"buckets": ["soon"]}}}, "neither seconds nor a duration"),
    ({"receiver": {"metrics": {"runner_classes": {"a": "x,"}}}}, "empty pattern"),
    ({"receiver": {"endpoint": "localhost:9464"}, "exporters": {"prometheus": {}}},
     "a listener of its own"),
    ({"exporters": {"prometheus": {}, "prometheus/b": {}}}, "only one prometheus"),
    ({"exporters": {"pushgateway": {}}}, "needs an endpoint, such as http://localhost:9091"),
    ({"exporters": {"prometheus": {}},
      "service": {"pipelines": {"traces": {"exporters": ["prometheus"]}}}}, "takes only metrics"),
    ({"service": {"pipelines": {"metrics": {"exporters": ["prometheus"]}}}}, "is not defined"),
])
def test_mistakes(make_daemon, changes, cause):
    done = programs.pipetraced("-n", "-f", make_daemon(make_config(**changes)).config_file)
    assert done.returncode == 1 and cause in done.stderr
