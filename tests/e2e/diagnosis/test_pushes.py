"""The report measures the push that a person waits for, with all of its workflows."""

import csv
import io
import json

import pytest

from harness import github, real_github
from harness.real_github import report
from harness.seeded import write_passed

PUSHES = 6


def workflow(file, sha, created, seconds, conclusion="success", **fields):
    run = github.run(None, created, created + seconds, conclusion, sha=sha, name=file,
                     file=f"{file}.yml", **fields)
    jobs = [] if conclusion in ("skipped", "action_required") else [
        github.job(run, file, created, created, created + seconds, conclusion)]
    return github.hooks(run, jobs)


@pytest.fixture
def empty(start_daemon):
    return start_daemon(**real_github.CONFIG)


@pytest.fixture
def daemon(empty):
    """Each push runs `test` for 600 s, beside `lint` for 500 s and `label` for 5 s."""
    for number in range(PUSHES):
        sha, at = f"{number + 1:040x}", 7200 * number
        real_github.feed(empty, [
            *workflow("test", sha, at, 600), *workflow("lint", sha, at, 500),
            *workflow("label", sha, at, 5), *workflow("docs", sha, at, 1, "skipped"),
            *workflow("nightly", sha, at + 1000, 3000, event="schedule")])
    return empty


def whole(daemon, *flags):
    return report(daemon, "--since", "2020-01-01", *flags)


def test_a_push_waits_for_its_last_workflow(daemon):
    answer = whole(daemon)
    overall, wait = answer["overall"], answer["overall"]["push_wait_seconds"]
    assert (answer["pushes"], wait["count"], wait["median"], wait["mean"]) == (6, 6, 600, 600)
    assert overall["wait_seconds"] == 600 * PUSHES
    assert overall["pipeline_duration_seconds"]["count"] == 4 * PUSHES
    assert {row["job"]: row["wait_seconds"] for row in answer["rows"]} == {
        "test": 600 * PUSHES, "lint": 0, "label": 0, "nightly": 0}
    breakdown, = answer["breakdown"]
    assert [(part["job"], part["seconds"]) for part in breakdown["jobs"]] == [("test", 600)]
    # Halving `test` helps only until `lint` ends last.
    assert [(each["job"], each["saves_seconds"], each["saves_total_seconds"])
            for each in answer["what_if"]] == [("test", 100, 100 * PUSHES)]
    text = daemon.ctl("report", "--since", "2020-01-01").stdout
    line, = [line for line in text.splitlines() if line.startswith("Push wait")]
    assert line.count("10m") == 3


def test_origins_and_workflows_filter_and_group(daemon):
    scheduled = whole(daemon, "--origin", "schedule")
    assert (scheduled["pipelines"], scheduled["pushes"]) == (PUSHES, 0)
    assert [row["job"] for row in whole(daemon, "--workflow", "lint*")["rows"]] == ["lint"]
    assert [(row["origin"], row["wait_seconds"], row["runner_seconds"])
            for row in whole(daemon, "--by", "origin")["rows"]] == [
        ("branch", 600 * PUSHES, 1105 * PUSHES), ("schedule", 0, 3000 * PUSHES)]
    assert whole(daemon, "--by", "workflow")["rows"][0]["workflow"].startswith("test")
    assert sum(row["runs"] for row in whole(daemon, "--by", "runner")["rows"]) == 4 * PUSHES
    table = daemon.ctl("report", "--since", "2020-01-01", "--by", "repo", "--csv").stdout
    row, = csv.DictReader(io.StringIO(table))
    assert row["push_wait_median_seconds"] == "600"
    refused = daemon.ctl("report", "--origin", "cron")
    assert refused.returncode != 0 and '"cron" is not one of merge_request' in refused.stderr


def test_a_project_too_large_for_one_piece_counts_each_push_once(start_daemon):
    daemon, count = start_daemon(), 50500
    write_passed(daemon.state_dir / "ledger.db", "acme/large", [
        (100 * n, f"{n:040x}", "main", {"unit": 10 + n % 5}) for n in range(count)])
    answer = whole(daemon)
    assert (answer["pipelines"], answer["pushes"], answer["jobs"]) == (count, count, 1)
    assert answer["overall"]["push_wait_seconds"]["mean"] == 12
    assert answer["what_if"][0]["saves_total_seconds"] == 6 * count


@pytest.mark.shared
def test_skipped_runs_do_not_set_the_typical_wait(empty):
    real_github.feed(empty, real_github.case("skipped-runs-set-typical-wait"))
    assert report(empty)["overall"]["push_wait_seconds"]["median"] == 1205


@pytest.mark.shared
def test_check_runs_are_no_jobs(empty):
    answer = report(real_github.feed(empty, real_github.case("check-runs-count-as-jobs")))
    assert answer["overall"]["runner_seconds"] == 6000
    assert [each["saves_seconds"] for each in answer["what_if"]
            if (each["job"], each["action"]) == ("test", "halve")] == [300]


def request(number, **fields):
    return {"branch": "topic", "event": "pull_request", "pull": number, **fields}


def from_fork(owner):
    return request(None, branch="patch-1", fork=github.repository(f"{owner}/shop"))


def to_release(number):
    pull = github.pull_request(number, f"fix-{number}")
    pull["base"]["ref"] = "release"
    return request(number, branch=f"fix-{number}", pull_requests=[pull])


# Each run is a commit's number, its workflow, when it began, how long it took, and other fields.
OVERLAPS = {
    "a newer push": ({1: 100, 2: 600}, [
        (1, "test", 0, 600, request(7)), (2, "test", 100, 600, request(7))]),
    "a late workflow of the older push": ({1: 100, 2: 600}, [
        (1, "test", 0, 600, request(7)), (2, "test", 100, 600, request(7)),
        (1, "lint", 105, 60, request(7))]),
    "two forks' branches of one name": ({1: 600, 2: 600}, [
        (1, "test", 0, 600, from_fork("one")), (2, "test", 100, 600, from_fork("other"))]),
    "a long-lived branch": ({1: 600, 2: 600, 3: 50, 4: 50, 5: 50}, [
        (1, "test", 0, 600, {"branch": "release"}), (2, "test", 100, 600, {"branch": "release"}),
        *((n, "test", 1000, 50, to_release(n)) for n in (3, 4, 5))]),
    "a newer commit that ran nothing": ({1: 600}, [
        (1, "test", 0, 600, request(7)), (2, "test", 100, 1, request(7, conclusion="skipped"))]),
    "a newer commit that waits for approval": ({1: 600}, [
        (1, "test", 0, 600, request(7)),
        (2, "test", 100, 0, request(7, conclusion="action_required"))]),
    "a workflow that took long to be skipped": ({1: 60}, [
        (1, "lint", 0, 60, request(7)), (1, "test", 0, 600, request(7, conclusion="skipped"))]),
    "a newer commit that ran only an ignored workflow": ({1: 600}, [
        (1, "test", 0, 600, request(7)), (2, "preview", 100, 30, request(7))]),
}


def feed_runs(daemon, runs):
    real_github.feed(daemon, [hook for commit, file, at, seconds, fields in runs
                              for hook in workflow(file, f"{commit:040x}", at, seconds, **fields)])


def show(daemon, page):
    url = f"{github.repository()['html_url']}/{page}"
    return json.loads(daemon.ctl("show", "--json", url).stdout)


@pytest.mark.parametrize("waits, runs", OVERLAPS.values(), ids=OVERLAPS)
def test_show_and_the_report_end_a_wait_alike(start_daemon, waits, runs):
    daemon = start_daemon(**real_github.CONFIG, report={"ignore": [{"workflow": "preview.yml"}]})
    feed_runs(daemon, runs)
    assert whole(daemon)["overall"]["wait_seconds"] == sum(waits.values())
    for commit, wait in waits.items():
        assert show(daemon, f"commit/{commit:040x}")["wait_seconds"] == wait


def test_a_late_workflow_does_not_make_its_commit_the_latest_push(empty):
    _, runs = OVERLAPS["a late workflow of the older push"]
    feed_runs(empty, runs)
    shown = show(empty, "pull/7")
    assert shown == show(empty, f"commit/{2:040x}") and shown["wait_seconds"] == 600


def test_a_merge_requests_latest_commit_is_shown_though_it_ran_nothing(empty):
    feed_runs(empty, OVERLAPS["a newer commit that waits for approval"][1])
    assert show(empty, "pull/7")["pipeline_id"] == show(empty, f"commit/{2:040x}")["pipeline_id"]


@pytest.mark.parametrize("rule", [{"workflow": "preview.yml"}, {"job": "preview"}], ids=str)
def test_a_push_passes_though_an_ignored_check_fails(start_daemon, rule):
    daemon = start_daemon(**real_github.CONFIG, report={"ignore": [rule]})
    feed_runs(daemon, [(1, "test", 0, 600, request(7)),
                       (1, "preview", 0, 900, request(7, conclusion="failure"))])
    shown = show(daemon, "pull/7")
    assert whole(daemon)["overall"]["push_wait_seconds"]["count"] == 1
    assert (shown["result"], shown["wait_seconds"]) == ("success", 600)
    assert [failure["job"] for failure in shown["failures"]] == ["preview"]


def test_a_push_is_over_though_an_ignored_workflow_runs(start_daemon):
    daemon = start_daemon(**real_github.CONFIG, report={"ignore": [{"workflow": "preview.yml"}]})
    feed_runs(daemon, [(1, "test", 0, 600, request(7))])
    real_github.feed(daemon, [github.run_hook(github.run(
        None, 0, 0, None, sha=f"{1:040x}", name="preview", file="preview.yml", **request(7)))])
    assert show(daemon, "pull/7")["result"] == "success"
    assert whole(daemon)["overall"]["push_wait_seconds"]["count"] == 1


def test_a_check_that_never_passed_holds_nobody_up_however_long_ago_it_failed(empty):
    later = 40 * 86400
    feed_runs(empty, [*((n, "docs", n, 60, request(n, branch=f"b{n}", conclusion="failure"))
                        for n in range(1, 6)),
                      (6, "test", later, 600, {}),
                      (6, "docs", later, 86400, {"conclusion": "cancelled"})])
    assert show(empty, f"commit/{6:040x}")["wait_seconds"] == 600
    assert report(empty, "--since", github.stamp(later))["overall"]["wait_seconds"] == 600


def test_a_forks_main_does_not_date_a_commit(empty):
    fork = request(None, branch="main", fork=github.repository("one/shop"))
    feed_runs(empty, [(1, "test", 0, 600, {}), (2, "test", 1000, 900, fork),
                      (3, "test", 2000, 600, {}), (2, "test", 3000, 900, {})])
    compared = empty.ctl("compare", "--repo", "acme/shop", "--at", f"{2:040x}", "--json").stdout
    assert json.loads(compared)["after"]["pushes"] == 1


def test_a_bots_merge_request_is_shown_with_all_of_its_workflows(empty):
    bots = request(7, branch="renovate/lock")
    feed_runs(empty, [(1, "test", 0, 600, bots), (1, "lint", 1, 60, bots)])
    assert [job["job"] for job in show(empty, "pull/7")["jobs"]] == ["test", "lint"]
