"""show: why it failed, a whole push, and large pipelines."""

import json
import re
import time
from urllib.parse import urlencode

import pytest

from harness import github
from harness.daemon import SECRET
from harness.payloads import EPOCH, INSTANCE, RUNNER, job, pipeline, pipeline_id, project
from harness.wait import wait_until
from harness.web import WEB, get


def ago(seconds):
    return int(time.time()) - EPOCH - seconds


def show(daemon, subject):
    done = daemon.ctl("show", "--json", str(subject))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def page(daemon, subject):
    reply = get(daemon, "/pipeline?" + urlencode({"id": subject}))
    assert reply.status == 200
    return reply.text


def added(shown):
    return {j["job"]: j["added_seconds"] for j in shown["jobs"] if j["added_seconds"]}


def run(at, jobs, status="success", **fields):
    """A job is (name, started, finished, status, fields), or the start of that."""
    def one(name, started, finished, result="success", more=None):
        return job(name, result, at + started, at + finished, 0, **(more or {}))

    return pipeline([one(*each) for each in jobs], status, at, at + max(j[2] for j in jobs),
                    sha=f"{at + 1:040x}", **fields)


@pytest.fixture
def site(start_daemon):
    return start_daemon(web=WEB)


def store_usual(daemon, jobs):
    for n in range(4):
        daemon.store(run(2000 * n, jobs))


PASS, FAIL = [("unit", 0, 600)], [("unit", 0, 25, "failed")]
FLAKE = [*FAIL, ("unit", 30, 630)]


@pytest.mark.parametrize("before, reason, blame, words", [
    ([PASS], "script_failure", "new", "This failure is new."),
    ([FAIL, PASS], "script_failure", "new", "This failure is new."),
    ([FAIL], "script_failure", "default_branch", "It already failed on `main`."),
    ([FLAKE, PASS], "script_failure", "flaky", "It is a known flake."),
    ([FLAKE, *[PASS] * 30], "script_failure", "flaky", "It is a known flake."),
    ([FAIL], "runner_system_failure", "infrastructure", "The infrastructure failed it.")])
def test_a_failed_run_opens_with_whose_fault_it_is(site, before, reason, blame, words):
    store_usual(site, PASS)
    for n, jobs in enumerate(before):
        site.store(run(10000 + 1000 * n, jobs, "failed" if jobs is FAIL else "success"))
    site.store(hook := run(50000, [
        ("unit", 0, 25, "failed", {"failure_reason": reason}),
        ("audit", 0, 5, "failed", {"allow_failure": True})], "failed", ref="topic"))
    shown, runner = show(site, pipeline_id(hook)), RUNNER["description"]
    assert [(f["job"], f["runner"], f["reason"], f["tests"], f["blame"])
            for f in shown["failures"]] == [("unit", runner, reason, [], blame)]
    assert shown["summary"].startswith(
        f"`unit` failed on the runner `{runner}` ({reason.replace('_', ' ')}). {words} It took 25s")
    assert "less than" not in shown["summary"]


def test_a_merge_request_or_a_commit_gives_every_workflow(start_daemon, sink):
    daemon = start_daemon(
        sink, receivers={"github": {"endpoint": "127.0.0.1:0", "secret": SECRET}}, web=WEB,
        service={"pipelines": {"traces": {"receivers": ["gitlab", "github"]}}})

    def push(at, workflows, **fields):
        for name, (delay, took, result) in workflows.items():
            start, end = at + delay, at + delay + took
            whole = github.run(None, start, end, result, name=name, file=f"{name}.yml",
                               sha=f"{at + 1:040x}", **fields)
            steps = [github.step("Check", start, end, result)]
            for hook in github.hooks(
                    whole, [github.job(whole, "build", start, start, end, result, steps)]):
                assert github.deliver(daemon, hook, SECRET).status == 200

    usual = {"CI": (0, 600, "success"), "Lint": (0, 60, "success")}
    request = {"branch": "topic", "event": "pull_request", "pull": 7}
    for n in range(4):
        push(1000 * n, usual)
    push(8000, usual, **request)
    push(9000, {"Lint": (0, 200, "failure"), "CI": (20, 900, "success")}, **request)
    home = github.repository()["html_url"]
    wait_until(lambda: daemon.rows("SELECT count(trace_id) FROM pipelines")[0][0] == 12, "all")
    shown = show(daemon, f"{home}/pull/7")
    assert shown == show(daemon, f"{home}/commit/{9001:040x}")
    assert (shown["result"], shown["wait_seconds"], shown["usual_seconds"]) == ("failure", 920, 600)
    assert [(j["workflow"], j["critical"], j["added_seconds"]) for j in shown["jobs"]] == [
        ("Lint.yml", False, 0), ("CI.yml", True, 300)]
    assert shown["summary"].startswith("`build` of `Lint.yml` failed in its step `Check`")
    assert "Push 0000000" in page(daemon, f"{home}/pull/7")
    assert show(daemon, f"{home}/commit/{8001:040x}")["wait_seconds"] == 600


def test_a_commit_that_ran_again_has_its_last_result_and_both_waits(site):
    store_usual(site, PASS)
    site.store(first := run(9000, FAIL, "failed", ref="topic"))
    again = run(9100, PASS, ref="topic")
    sha = again["object_attributes"]["sha"] = first["object_attributes"]["sha"]
    site.store(again)
    shown = show(site, f"{INSTANCE}/acme/shop/-/commit/{sha}")
    assert (shown["result"], shown["failures"], shown["wait_seconds"]) == ("success", [], 625)
    assert shown["summary"].endswith("The wait includes 1 earlier run of this commit.")


def test_a_running_one_has_an_estimate_or_a_late_job(site):
    store_usual(site, PASS)
    for seconds, opening in (100, "It should end in 8m"), (6000, "`unit` is late."):
        hook = pipeline([job("unit", "running", ago(seconds), None, 0)], "running", ago(seconds),
                        None)
        assert site.post(hook).status == 200
        shown = show(site, pipeline_id(hook))
        assert shown["summary"].startswith(opening)
        assert shown["jobs"][0]["late"] == (shown["remaining_seconds"] is None) == (seconds > 600)
        assert "<iframe" in page(site, pipeline_id(hook))


@pytest.mark.parametrize("status, words, first", [
    ("waiting_for_resource", "a resource group", True), ("scheduled", "a delay", False),
    ("manual", "a manual start", False)])
def test_a_held_job_has_a_row_and_the_headline(site, status, words, first):
    jobs = [] if first else [job("unit", started=ago(3660), finished=ago(3600))]
    hook = pipeline([*jobs, job("deploy", status, None, None, 0, stage="deploy")], status,
                    ago(3670), None)
    assert site.post(hook).status == 200
    shown = show(site, pipeline_id(hook))
    assert [j["state"] for j in shown["jobs"] if j["job"] == "deploy"] == ["held"]
    assert re.match(f"`deploy` has waited [^`]+ for {words}", shown["summary"])
    assert "0s so far" not in shown["summary"] and "It took" not in shown["summary"]


def test_a_pause_is_said(site):
    store_usual(site, [("build", 0, 60), ("unit", 60, 180)])
    site.store(hook := run(9000, [("build", 0, 60), ("unit", 660, 780)]))
    assert show(site, pipeline_id(hook))["summary"].endswith(
        "10m 00s went to a pause before `unit` was queued.")


def test_the_summary_is_wrapped_and_has_the_tables_figure(site):
    store_usual(site, PASS)
    site.store(hook := run(9000, [("unit", 0, 300, "failed"), ("unit", 300, 905)]))
    shown = show(site, pipeline_id(hook))
    assert added(shown) == {"unit": 305}
    assert shown["summary"].endswith("5m 05s went to retrying `unit`.")
    store_usual(site, [("unit" * 9, 0, 60)])
    site.store(hook := run(9900, [("unit" * 9, 0, 900)]))
    summary = site.ctl("show", pipeline_id(hook)).stdout.split("\n\n")[1].splitlines()
    assert len(summary) == 2 and max(map(len, summary)) <= 100
    assert " ".join(summary) == show(site, pipeline_id(hook))["summary"]


def test_two_parallel_jobs_that_slow_down_are_both_named(site):
    store_usual(site, [("left", 0, 300), ("right", 0, 290)])
    site.store(hook := run(9000, [("left", 0, 600), ("right", 0, 590)]))
    shown = show(site, pipeline_id(hook))
    assert added(shown) == {"left": pytest.approx(153, abs=1), "right": pytest.approx(147, abs=1)}
    assert "`left`" in shown["summary"] and "`right`" in shown["summary"]


def test_a_large_pipeline_leads_with_its_culprit_and_folds_the_rest(site):
    shards = [(f"rspec {n}/1200", 0, 100) for n in range(1, 1201)]
    site.store(run(0, [*shards, ("package", 100, 160)]))
    site.store(hook := run(9000, [*shards, ("package", 100, 760)]))
    lead, folded = page(site, pipeline_id(hook)).split('<li class="fold">')
    assert ">package</a>" in lead and "+10m 00s" in lead and lead.count('class="lane"') == 2
    assert "1199 jobs, up to 1m 40s" in folded and "more jobs are left out" in folded


def test_what_cannot_be_found_gets_the_true_reason(site):
    site.store(hook := run(0, [("unit", 0, 9, "canceled")], "canceled", ref="topic", id=5))
    home = f"{INSTANCE}/acme/shop"
    done = site.ctl("show", f"{home}/-/merge_requests/7")
    assert "The project is known" in done.stderr and "webhooks" not in done.stderr
    commit = f"{home}/-/commit/{hook['object_attributes']['sha']}"
    assert show(site, commit)["result"] == "cancellation"
    for text in site.ctl("show", commit).stdout, page(site, commit):
        assert "canceled on topic" in text and "cancellation" not in text
    site.store(other := pipeline(id=5, in_project=project(instance="https://git.example.org")))
    reply = get(site, "/api/v1/pipelines/5")
    assert reply.status == 400
    for each in hook, other:
        assert each["object_attributes"]["url"] in json.loads(reply.text)["error"]
