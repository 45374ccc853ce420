"""The report measures the push that a person waits for, with all of its workflows."""

import csv
import io

import pytest

from harness import github, real_github
from harness.real_github import report
from harness.seeded import write_passed

PUSHES = 6


def workflow(file, sha, created, seconds, conclusion="success", **fields):
    run = github.run(None, created, created + seconds, conclusion, sha=sha, name=file,
                     file=f"{file}.yml", **fields)
    jobs = [] if conclusion == "skipped" else [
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
