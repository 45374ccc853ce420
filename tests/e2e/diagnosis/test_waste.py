"""The report tells what runner time bought nothing, once each, with a cure that is true."""

import os
from collections import Counter

import pytest

from harness import github, payloads, real_github, wasteful
from harness.real_github import feed

SEED = int(os.environ.get("PIPETRACE_SEED", 1))
FULL = os.environ.get("PIPETRACE_FULL") == "1"
KINDS = ["superseded", "duplicate", "retries", "hangs", "never_passes"]
ALL = "--since", "2020-01-01"


def report(daemon, *flags):
    return real_github.report(daemon, *ALL, *flags)


def wasted(daemon, *flags):
    return {each["kind"]: each["runner_seconds"] for each in report(daemon, *flags)["waste"]}


def advice(daemon):
    (only,) = report(daemon)["waste"]
    return only["advice"]


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(**real_github.CONFIG)


def run(commit, at, jobs=None, conclusion="success", **fields):
    """`jobs` is {name: (seconds, conclusion)}. They all start at once."""
    jobs = jobs or {"test": (600, conclusion)}
    whole = github.run(fields.pop("id", None), fields.pop("created", at),
                       at + max(seconds for seconds, _ in jobs.values()), conclusion, started=at,
                       sha=f"{commit:040x}", **fields)
    return github.hooks(whole, [github.job(whole, name, at, at, at + seconds, result)
                                for name, (seconds, result) in jobs.items()])


def pull(commit, at, *args, branch="topic", pull=1, **fields):
    return run(commit, at, *args, event="pull_request", branch=branch, pull=pull, **fields)


def test_each_kind_agrees_with_a_simulation(start_daemon):
    daemon = start_daemon(**real_github.CONFIG, report=wasteful.SETTINGS)
    size = 300 if FULL else 30
    projects = [wasteful.Project(SEED, "acme/loose", size, builds_branches=True, legacy=True),
                wasteful.Project(SEED, "acme/plain", size),
                wasteful.Project(SEED, "acme/tidy", size, cancels=True)]
    seconds, money = Counter(), Counter()
    for project in projects:
        feed(daemon, project.hooks)
        for total, own in zip((seconds, money), project.truth()):
            total.update(own)
    answer = report(daemon)
    waste, total = answer["waste"], answer["waste_total"]
    for kind in KINDS:
        told = [sum(each[key] for each in waste if each["kind"] == kind)
                for key in ("runner_seconds", "cost")]
        print(f"MEASURED {kind}: {told[0]:.0f}s of {seconds[kind]}s, "
              f"{told[1]:.2f} of {money[kind]:.2f} USD")
        assert seconds[kind] > 0
        assert told == pytest.approx([seconds[kind], money[kind]], rel=.1)
        assert total["kinds"][kind]["runner_seconds"] == pytest.approx(told[0])
    assert total["runner_seconds"] == pytest.approx(seconds.total(), rel=.01)
    assert total["share"] == pytest.approx(total["runner_seconds"] / sum(
        each.end - each.start for project in projects for each in project.played))
    assert waste == sorted(waste, key=lambda each: -each["runner_seconds"])
    assert set(wasted(daemon, "--repo", "acme/tidy")) <= {"retries", "hangs"}

    short = report(daemon, "--limit", "2")
    assert (short["waste"], short["waste_left_out"]) == (waste[:2], len(waste) - 2)
    assert short["waste_total"] == total
    text = daemon.ctl("report", *ALL).stdout
    assert "WASTE" in text and f"${total['cost']:,.2f}" in text and "MERGE QUEUE" not in text


def test_a_second_has_one_kind(daemon):
    feed(daemon, [*pull(1, 0, {"test": (1000, "timed_out")}, "failure"),
                  *run(1, 0, {"test": (1000, "timed_out")}, "failure", branch="topic"),
                  *pull(2, 400)])
    assert wasted(daemon) == {"duplicate": 1000, "superseded": 600, "hangs": 400}
    assert all(each["cost"] is None for each in report(daemon)["waste"])


def test_filters_choose_among_it(daemon):
    jobs = {"test": (600, "success"), "lint": (300, "success")}
    feed(daemon, [*pull(1, 0, jobs), *pull(2, 100, jobs),
                  *pull(3, 0, branch="renovate/x", pull=2, file="bot.yml"),
                  *pull(4, 550, branch="renovate/x", pull=2, file="bot.yml")])
    assert wasted(daemon, "--workflow", "ci.yml") == {"superseded": 700}
    assert wasted(daemon, "--job", "lint") == {"superseded": 200}
    assert wasted(daemon, "--origin", "bot") == {"superseded": 50}
    assert wasted(daemon, "--branch", "main") == {}
    assert wasted(daemon, "--since", github.stamp(50)) == {}


@pytest.mark.parametrize("first, second", [
    ({}, {}),
    ({"branch": "release"},) * 2,
    ({"event": "schedule"},) * 2,
    tuple({"event": "pull_request", "branch": "topic", "pull": 9, "file": file}
          for file in ("ci.yml", "docs.yml")),
    ({"event": "merge_group", "branch": "gh-readonly-queue/main/pr-1-abc"},) * 2,
    ({"event": "pull_request", "branch": "main"},) * 2,
    tuple({"event": "pull_request", "branch": "patch-1", "fork": github.repository(f"{who}/shop")}
          for who in ("one", "other"))])
def test_only_a_newer_push_to_the_same_work_supersedes(daemon, first, second):
    feed(daemon, [*run(1, 0, **first), *run(2, 100, **second), *pull(3, 5000)])
    assert wasted(daemon) == {}


def test_a_fork_is_superseded_by_itself_alone(daemon):
    one, other = ({"branch": "patch-1", "pull": None, "fork": github.repository(f"{who}/shop")}
                  for who in ("one", "other"))
    feed(daemon, [*pull(1, 0, **one), *pull(2, 100, **other), *pull(3, 250, **one)])
    assert wasted(daemon) == {"superseded": 350}
    assert "`cancel-in-progress: true`" in advice(daemon)


def test_a_workflow_that_cancels_is_not_told_to(daemon):
    feed(daemon, [*pull(1, 0, {"test": (130, "cancelled")}, "cancelled"), *pull(2, 100)])
    assert wasted(daemon) == {}
    feed(daemon, [*pull(3, 2000, {"test": (105, "cancelled"), "sum": (400, "success")},
                        "cancelled"), *pull(4, 2100)])
    assert wasted(daemon) == {"superseded": 300}
    assert "already cancel its runs, but `sum` keeps running" in advice(daemon)


def test_a_workflow_that_has_begun_to_cancel_is_left_alone(daemon):
    feed(daemon, [*pull(1, 0), *pull(2, 100)])
    for number in 1, 2, 3:
        at = 2000 * number
        feed(daemon, [*pull(at, at, {"test": (105, "cancelled")}, "cancelled"),
                      *pull(at + 1, at + 100)])
    assert "canceled the last 3 runs" in advice(daemon)


def test_a_duplicate_is_a_job_that_ran_for_both(daemon):
    feed(daemon, [*run(1, 0, {"test": (500, "success"), "preview": (90, "success")},
                       branch="topic"), *pull(1, 2),
                  *run(1, 3000), *run(1, 4000, branch="v1.0")])
    assert wasted(daemon) == {"duplicate": 500}
    assert "`on: push`" in advice(daemon)


def test_running_all_jobs_again_wastes_those_that_passed(daemon):
    feed(daemon, [*pull(1, 0, {"a": (100, "failure"), "b": (600, "success")}, "failure", id=7),
                  *pull(1, 900, {"a": (110, "success"), "b": (620, "success")}, id=7, created=0,
                        attempt=2)])
    assert wasted(daemon) == {"retries": 700}
    assert "Re-run failed jobs" in advice(daemon)


def test_gitlab_gets_its_own_words_and_names_stay_text(daemon):
    name = "<b>audit\x1b"
    for number in range(5):
        at, request = 5000 * number, {"id": number + 1, "iid": number + 1, "target_branch": "main"}
        for commit, created, source in [(1, at, "push"), (1, at, "merge_request_event"),
                                        (2, at + 100, "merge_request_event")]:
            jobs = [payloads.job("unit", "success", created, created + 600, 0),
                    payloads.job(name, "failed", created, created + 10, 0, allow_failure=True)]
            hook = payloads.pipeline(jobs, "success", created, created + 600, source=source,
                                     ref=f"topic-{number}", sha=f"{at + commit:040x}")
            daemon.store({**hook, "merge_request": request if source != "push" else None})
    assert wasted(daemon) == {"duplicate": 3000, "superseded": 2500, "never_passes": 150}
    duplicate, superseded, _ = (each["advice"] for each in report(daemon)["waste"])
    assert "`workflow:rules`" in duplicate and "`interruptible: true`" in superseded
    page = daemon.ctl("report", "--html", *ALL).stdout
    assert "&#60;b&#62;audit" in page.split("<h2>Waste")[1] and "<b>audit" not in page
    assert "\x1b" not in daemon.ctl("report", *ALL).stdout


def entry(number, commit, at, jobs=None, conclusion="success", **fields):
    return run(commit, at, jobs, conclusion, event="merge_group",
               branch=f"gh-readonly-queue/main/pr-{number}-{commit:040x}", **fields)


def queue(daemon, *flags):
    whole = report(daemon, *flags)["merge_queue"]
    return whole["entries"], whole["ejected"], whole["rebuilds"], {
        each["job"]: (each["ejected"], each["flakes"]) for each in whole["jobs"]}


def test_an_entry_that_is_rebuilt_was_not_ejected(daemon):
    assert queue(daemon) == (0, 0, 0, {})
    feed(daemon, [*entry(1, 1, 0, conclusion="failure"),
                  *entry(2, 2, 20, {"test": (500, "failure")}, "failure"),
                  *entry(3, 3, 40, {"test": (565, "cancelled")}, "cancelled"),
                  *entry(4, 4, 60, {"test": (100, "success")}),
                  *entry(2, 5, 605), *entry(3, 6, 606), *entry(4, 7, 607)])
    assert queue(daemon) == (4, 1, 3, {"test": (1, 0)})
    assert "1 of 4 entries ejected (25%)" in daemon.ctl("report", *ALL).stdout


def test_a_flake_ejects_and_the_next_try_is_another_entry(daemon):
    shards = {"e2e (1)": (300, "failure"), "e2e (2)": (310, "failure"), "lint": (50, "success")}
    passed = {name: (seconds, "success") for name, (seconds, _) in shards.items()}
    feed(daemon, [*entry(1, 1, 0, shards, "failure"), *entry(1, 2, 340, passed)])
    assert queue(daemon) == (2, 1, 0, {"e2e": (1, 1)})
    assert queue(daemon, "--job", "lint") == (2, 0, 0, {})
    assert queue(daemon, "--origin", "branch") == (0, 0, 0, {})
    assert report(daemon)["merge_queue"]["ejected_blameless"] == 1
    assert "1 flake" in daemon.ctl("report", "--html", *ALL).stdout.split("<h2>Merge queue")[1]


def test_a_check_that_is_not_required_ejects_nothing(daemon):
    for number in 1, 2:
        feed(daemon, [*entry(number, number, number),
                      *entry(number, number, number, {"size": (60, "failure")}, "failure",
                             file="size.yml")])
    feed(daemon, run(2, 700))
    assert queue(daemon) == (2, 0, 0, {})


def test_a_merge_train_restarts_those_behind_a_failure(daemon):
    for commit, (number, at, until, status) in enumerate([
            (1, 0, 300, "failed"), (2, 30, 303, "canceled"), (2, 302, 600, "success")], 1):
        job = payloads.job("unit", status, at, until, 0)
        hook = payloads.pipeline([job], status, at, until, source="merge_request_event",
                                 ref=f"topic-{number}", sha=f"{commit:040x}")
        daemon.store({**payloads.job_hook(job, hook), "ref": f"refs/merge-requests/{number}/train"})
        daemon.store({**hook, "merge_request": {"id": number, "iid": number,
                                                "target_branch": "main"}})
    assert queue(daemon) == (2, 1, 1, {"unit": (1, 0)})
    assert wasted(daemon) == {}
