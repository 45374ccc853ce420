"""No kind of stored data starves the rest, and the status says what gave way."""

import json
import os
import time

import pytest
from harness import buildkite, circleci, github, metrics, web
from harness.chat import Webhook
from harness.comment_apis import GitLabComments
from harness.daemon import JOB_TOKEN, SECRET
from harness.gitlab_api import SINCE, TOKEN, GitLab, idle
from harness.payloads import (EPOCH, job, job_hook, job_url, pipeline, pipeline_id, project,
                              trace_id)
from harness.storage import UNSAMPLED, Sampler, blind, count, edit, orphans, wide
from harness.wait import wait_until

LEAST = 4 << 20
SMALL = {"storage": {"max_size": "4MiB"}}
LISTENER = {"endpoint": "127.0.0.1:0", "secret": SECRET}
PROJECTS = 3000 if os.environ.get("PIPETRACE_FULL") else 1000
LONG = "x" * 200


def concerns(daemon):
    status = daemon.status()
    assert status["healthy"] == (not status["concerns"] and not status["trouble"])
    return "\n".join(status["concerns"])


def remembers(daemon, bodies):
    with daemon.one_connection():
        return all(daemon.post(body).outcome == (200, "duplicate") for body in bodies)


def twenty_jobs(**fields):
    return pipeline([job(f"job {n}") for n in range(20)], **fields)


def test_every_table_is_listed_and_the_shares_fit(start_daemon):
    daemon = start_daemon(daemon=SMALL, receiver={"jobs": {"token": JOB_TOKEN}})
    kinds = daemon.status()["storage"]
    tables = daemon.rows("SELECT name FROM sqlite_schema WHERE type = 'table' "
                         "AND name NOT GLOB 'sqlite_*'")
    assert {name for name, in tables} == {name for kind in kinds for name in kind["tables"]}, (
        "daemon/ledger/cleanup/stored.c must name each table")
    shares = {kind["name"]: kind.get("share_bytes", 0) for kind in kinds}
    assert shares.pop("test results") == LEAST // 4  # which can all give way
    assert shares.pop("history") == LEAST // 2 >= sum(shares.values())
    assert all(kind["when_short"] for kind in kinds)


def test_api_work_gives_way_first_when_the_token_has_expired(start_daemon, make_sink):
    api = make_sink(GitLab)
    api.token = "another"
    daemon = start_daemon(daemon=SMALL, receiver=api.config(), **UNSAMPLED)
    bodies = [api.add(twenty_jobs()) for _ in range(700)]
    daemon.store(bodies[0])
    wait_until(lambda: "401" in concerns(daemon), "the token to be named")
    assert "to stay within" not in concerns(daemon)
    with Sampler(daemon) as folder, daemon.one_connection():
        for body in bodies[1:]:
            daemon.store(body)
    assert folder.peak <= LEAST and remembers(daemon, bodies[-400:])
    state = daemon.status()["api"]
    assert state["waiting_tasks"] > 500 and state["tasks_given_up"] > 10_000
    assert f"{state['tasks_given_up']} job logs or other API tasks" in concerns(daemon)


def test_api_work_within_its_share_outlasts_old_history(start_daemon, make_sink):
    api = make_sink(GitLab)
    api.token = "another"
    daemon = start_daemon(daemon=SMALL, receiver=api.config(), **UNSAMPLED)
    elsewhere = project(instance="https://other.example.com")
    for _ in range(50):
        daemon.store(wide(200, in_project=elsewhere))
    body = api.add(twenty_jobs())
    daemon.store(body)
    for _ in range(15):
        daemon.store(wide(200, in_project=elsewhere))
    assert "oldest history is deleted" in daemon.log
    api.token = TOKEN
    daemon.restart()
    idle(daemon)
    assert len(set(api.asked("/trace$"))) == 20


def test_backfill_that_lost_tasks_says_so(start_daemon, make_sink):
    api = make_sink(GitLab)
    daemon = start_daemon(daemon=SMALL, receiver=api.config(), **UNSAMPLED)
    elsewhere = project(instance="https://other.example.com")
    for _ in range(50):
        daemon.store(wide(200, in_project=elsewhere))
    for _ in range(1500):
        api.add(pipeline([]))
    done = daemon.ctl("backfill", *SINCE, "--project", "acme/shop", timeout=180)
    assert done.returncode == 1 and "raise daemon.storage.max_size" in done.stdout + done.stderr


def github_jobs(number):
    run = github.run(number)
    steps = [github.step(f"{n} {LONG}", 5, 6) for n in range(4)]
    return [*(github.job_hook(github.job(run, f"{n} {LONG}", steps=steps)) for n in range(4)),
            github.run_hook(run)]


def gitlab_jobs(number):
    whole = pipeline([], id=number, in_project=project("acme/lone", 7, "https://lone.example.com"))
    return [*(job_hook(job(f"{n} {LONG}", stage=LONG), whole) for n in range(4)), whole]


def unlike_jobs(harness):
    jobs = {f"{n} {LONG}": (1, 10, 20) for n in range(4)}
    return lambda number: harness.history_hooks("acme/shop", number, "a" * 40, "main", 0, jobs)


SYSTEMS = {
    "github": (github_jobs, github.deliver, "workflow_run"),
    "gitlab/lone": (gitlab_jobs, lambda daemon, body, secret: daemon.post(
        body, path="/gitlab/lone"), "Pipeline Hook"),
    "buildkite": (unlike_jobs(buildkite), buildkite.deliver, "build.finished"),
    "circleci": (unlike_jobs(circleci), circleci.deliver, "workflow-completed"),
}


def is_of_a_job(hook):
    return bool({"workflow_job", "build_id", "job"} & set(hook))


@pytest.mark.parametrize("receiver", SYSTEMS)
def test_jobs_whose_hook_sends_no_pipeline_event_give_way(start_daemon, sink, receiver):
    hooks_of, deliver, missing = SYSTEMS[receiver]
    daemon = start_daemon(sink, daemon=SMALL, receivers={receiver: LISTENER}, service=None)
    blind(sink)
    kept = [wide(200) for _ in range(20)]
    for body in kept:
        daemon.store(body)
        wait_until(lambda: count(daemon, "spool") == 0, "delivery")
    with Sampler(daemon) as folder, daemon.one_connection():
        for number in range(1, 501):
            hooks = hooks_of(number)
            for hook in filter(is_of_a_job, hooks):
                assert deliver(daemon, hook, SECRET).status == 200
    assert folder.peak <= LEAST and remembers(daemon, kept) and not orphans(daemon)
    assert f"receiver {receiver} has had job events but no {missing} event" in concerns(daemon)
    assert "to stay within" in concerns(daemon)
    del sink.record
    assert deliver(daemon, hooks[-1], SECRET).outcome == (200, "stored")
    assert len(daemon.settle(sink).where(level="job")) == 4
    assert missing not in concerns(daemon)


def test_missing_event_is_named_before_anything_is_lost(start_daemon):
    daemon = start_daemon(receivers={"github": LISTENER, "circleci": LISTENER}, service=None)
    for number in range(1, 6):
        running = github.run(number, conclusion=None)
        for hook in (github.run_hook(running), *github_jobs(number)[:1]):
            assert github.deliver(daemon, hook, SECRET).status == 200
        assert circleci.deliver(daemon, unlike_jobs(circleci)(number)[0], SECRET).status == 200
    assert concerns(daemon) == ""
    lone = github.repository("acme/lone")
    for _ in range(3):
        github.deliver(daemon, github.job_hook(github.job(github.run(repo=lone)), lone), SECRET)
    assert "no workflow_run event for 3 pipelines, the latest in acme/lone" in concerns(daemon)


def test_jobs_of_a_pipeline_that_is_known_to_run_never_give_way(start_daemon, sink):
    daemon = start_daemon(sink, daemon=SMALL, receivers={"github": LISTENER}, service=None)
    jobs = [job(f"job {n}") for n in range(5)]
    running = pipeline(jobs, "running", finished=None)
    assert daemon.post(running).status == 200
    for number in range(1, 250):
        for hook in github_jobs(number)[:-1]:
            assert github.deliver(daemon, hook, SECRET).status == 200
    stop = pipeline([], id=pipeline_id(running))
    daemon.store(stop)
    assert len(daemon.settle(sink).where(trace_id=trace_id(stop), level="job")) == 5


def test_projects_without_history_give_way(start_daemon):
    daemon = start_daemon(daemon=SMALL, **UNSAMPLED)
    bodies = [pipeline(in_project=project(f"{LONG}/p{n}", n)) for n in range(1, 2400)]
    with daemon.one_connection():
        for body in bodies:
            daemon.store(body)
    assert remembers(daemon, bodies[-500:])
    assert count(daemon, "projects") < count(daemon, "pipelines") + 600
    assert count(daemon, "pipelines WHERE project NOT IN (SELECT key FROM projects)") == 0


@pytest.mark.parametrize("table, row", [
    ("tallies", "i, zeroblob(30000)"), ("memos", "i, 1000 + i, zeroblob(30000)")])
def test_what_nothing_uses_any_more_gives_way(start_daemon, table, row):
    daemon = start_daemon(daemon=SMALL, **UNSAMPLED)
    edit(daemon, f"INSERT INTO {table} WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 "
         f"FROM n WHERE i < 85) SELECT {row} FROM n")
    bodies = [wide(200) for _ in range(20)]
    for body in bodies:
        daemon.store(body)
    assert remembers(daemon, bodies)


def test_refused_events_of_one_kind_need_attention(start_daemon):
    daemon = start_daemon(daemon={"workers": 2}, receivers={"github": LISTENER}, service=None)
    for turn in range(4):
        assert "refused" not in concerns(daemon)
        run = github.run()
        for hook in (github.run_hook(github.run(run["id"], conclusion=None)),
                     github.job_hook(github.job(run))):
            assert github.deliver(daemon, hook, SECRET).status == 200
        reply = github.deliver(daemon, github.run_hook({**run, "created_at": "soon"}), SECRET)
        assert reply.status == 400
    said = f"github refused the last 4 workflow_run events; the reply was 400 {reply.text.strip()}"
    wait_until(lambda: said in concerns(daemon), lambda: concerns(daemon))
    head = daemon.ctl("status").stdout.split("\n\n")[0]
    assert "NEEDS ATTENTION" in head and said in head
    assert github.deliver(daemon, github.run_hook(run), SECRET).outcome == (200, "stored")
    wait_until(lambda: concerns(daemon) == "", "the concern to pass")


def test_oversized_events_need_attention_but_not_a_strangers(start_daemon):
    daemon = start_daemon(receiver={"limits": {"max_body_size": "1KiB"}},
                          receivers={"github": LISTENER}, service=None)
    for _ in range(4):
        assert github.deliver(daemon, b" " * 2000 + b"{", "wrong").status == 401
        assert daemon.post(wide(5)).status == 413
    wait_until(lambda: "Pipeline Hook events; the reply was 413" in concerns(daemon), "the 413s")
    assert "receiver github" not in concerns(daemon)


def test_backend_that_rejects_our_credential_needs_attention(daemon, sink):
    sink.script(*[401] * 1000)
    daemon.store(pipeline())
    wait_until(lambda: "otlp_http does not take spans" in concerns(daemon), "the pause")


def test_least_room_with_everything_on_and_everything_wrong(start_daemon, sink, make_sink):
    api, chat = make_sink(GitLabComments), make_sink(Webhook)
    api.token = api.comment_token = "another"
    chat.stop()
    blind(sink)
    daemon = start_daemon(
        sink, daemon={**SMALL, "tracing": {"enabled": True, "sampling_percentage": 100}},
        receiver={**api.comments_config(True, api={"catch_up": {"interval": "1s"}}),
                  "jobs": {"token": JOB_TOKEN, "requests_per_second": 1000}},
        receivers={"github": LISTENER}, exporters=metrics.EXPORTER, service=None, web=web.WEB,
        notify={"interval": "1s", "min_wait": "0", "webhook": chat.config()})
    began, recent = int(time.time()) - EPOCH - 3 * 86400, []
    with Sampler(daemon) as folder, daemon.one_connection():
        for number in range(1, PROJECTS + 1):
            owner = project(f"acme/service-{number}", number)
            # Every fiftieth passes and then stays red, which is worth a notice.
            for turn, result in enumerate(["success"] + ["failed"] * 4 * (number % 50 == 0)):
                at = began + turn * 3600
                recent.append(pipeline(
                    [job(f"job {n}", result, at + 10, at + 40) for n in range(4)], result, at,
                    at + 100, owner, sha=f"{number * 10 + turn:040x}"))
                daemon.store(recent[-1])
            if number % 5 == 0:
                assert github.deliver(daemon, github_jobs(number)[0], SECRET).status == 200
                steps = "".join(f'step_duration_ms{{step="{LONG[:99]}{n}"}} 1\n' for n in range(10))
                assert daemon.push(job_url(job()), steps).status in (200, 429)
        wait_until(lambda: daemon.status()["destinations"][0]["backlog_notices"], "a notice")
    assert folder.peak <= LEAST and remembers(daemon, recent[-200:])
    assert count(daemon, "pushed") and count(daemon, "tasks") and count(daemon, "tallies")
    assert json.loads(daemon.ctl("report", "--json").stdout)["overall"]
    assert all(word in concerns(daemon) for word in ("401", "API tasks", "workflow_run"))
