"""GitLab's several 403s: of the token, of its account, and of one project."""

import json
import time

import pytest

from harness.gitlab_api import SINCE, GitLab, idle
from harness.payloads import EPOCH, job, pipeline, project, trace_id
from harness.sink import Answer
from harness.wait import wait_until


def forbidden(**body):
    return Answer(403, body=json.dumps(body).encode())


# lib/api/api_guard.rb. Not every release adds a WWW-Authenticate header.
NO_SCOPE = forbidden(error="insufficient_scope", scope="api read_api", error_description=(
    "The request requires higher privileges than provided by the access token."))
BLOCKED = forbidden(message="403 Forbidden - Your account has been blocked.")
PLAIN = forbidden(message="403 Forbidden")


@pytest.fixture
def gitlab(make_sink):
    return make_sink(GitLab)


def recent(gitlab):
    end = int(time.time()) - EPOCH - 100
    return gitlab.add(pipeline([job(started=end - 9, finished=end)], "success", end - 20, end))


@pytest.mark.parametrize("answer, key, words", [
    (NO_SCOPE, "trouble", "lacks the scope read_api"), (BLOCKED, "trouble", "has been blocked"),
    (PLAIN, "last_error", "CI/CD"), (Answer(403, body=b"<html>" * 99999), "last_error", "403"),
    (Answer(404, body=b'{"message":"404 Project Not Found"}'), "last_error", "may not see it"),
], ids=["scope", "account", "project", "proxy", "hidden"])
def test_catch_up_outlasts_a_refusal(start_daemon, sink, gitlab, answer, key, words):
    daemon = start_daemon(sink, receiver=gitlab.config(catch_up={"interval": "200ms"}))
    daemon.store(recent(gitlab))
    gitlab.wait_for_request("/trace")
    refusals = gitlab.intercept(r"/pipelines\?", *[answer] * 999)  # a success clears the status
    wait_until(lambda: words in (daemon.status()["api"].get(key) or ""), daemon.status)
    del refusals[1:]
    sink.wait_for(level="pipeline", trace_id=trace_id(recent(gitlab)))


def test_an_api_that_keeps_failing_needs_attention_until_it_answers(start_daemon, sink, gitlab):
    errors = gitlab.intercept("", *[Answer(500)] * 999)
    daemon = start_daemon(sink, receiver=gitlab.config())
    for _ in range(4):
        daemon.store(gitlab.add(pipeline()))
    wait_until(lambda: "500" in "".join(daemon.status()["concerns"]), daemon.status)
    del errors[1:]
    wait_until(lambda: daemon.status()["healthy"], daemon.status)


def test_a_log_waits_for_the_scope(start_daemon, sink, gitlab):
    gitlab.intercept("/trace", NO_SCOPE)
    daemon = start_daemon(sink, receiver=gitlab.config())
    daemon.store(gitlab.add(pipeline()))
    gitlab.wait_for_request("/trace", 2)
    idle(daemon)
    assert "given up" not in daemon.log


def test_catch_up_leaves_a_project_that_stays_closed(start_daemon, sink, gitlab):
    gitlab.intercept(r"/pipelines\?", *[PLAIN] * 99)
    daemon = start_daemon(sink, receiver=gitlab.config(catch_up={"interval": "200ms"}))
    daemon.store(gitlab.add(pipeline()))  # months ago
    gitlab.wait_for_request(r"/pipelines\?")
    wait_until(lambda: daemon.rows("SELECT id FROM api_projects") == [], "it to be forgotten")


@pytest.mark.parametrize("closed, scope, status, words", [
    ("43", ["--group", "acme"], 0, "skipped acme/docs"),
    ("4[23]", ["--group", "acme"], 1, "every project"),
    ("43", ["--project", "acme/docs"], 1, "CI/CD is off")])
def test_backfill_and_a_project_without_ci(start_daemon, sink, gitlab, closed, scope, status,
                                           words):
    gitlab.add(pipeline())
    gitlab.add(pipeline(in_project=project("acme/docs", 43)))
    gitlab.intercept(f"/projects/{closed}/pipelines", *[PLAIN] * 9)
    daemon = start_daemon(sink, receiver=gitlab.config())
    done = daemon.ctl("backfill", *SINCE, *scope)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr
    if status == 0:
        assert "pipelines: 1 of 1" in done.stdout and "skipped: 1" in done.stdout
        assert daemon.rows("SELECT count(*) FROM api_projects") == [(1,)]
        assert not daemon.status()["api"].get("last_error")
