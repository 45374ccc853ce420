"""Which remedies the report offers, and which it must not."""

import re

import pytest

from harness import github, real_github
from harness.simulate import (HOUR, MIDNIGHT, RECEIVER, History, Job, feed, report, setting)


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(receiver=RECEIVER)


def offered(daemon, history, action):
    feed(daemon, history)
    what_ifs = report(daemon, "--limit", "100")["what_if"]
    totals = [each["saves_total_seconds"] for each in what_ifs]
    assert totals == sorted(totals, reverse=True)
    return [each for each in what_ifs if each["action"] == action]


def text(daemon):
    return " ".join(daemon.ctl("report", "--since", "2020-01-01").stdout.split())


def legs(names, slow=2.4):
    return [Job(name, "test", 300 * (slow if n == 2 else 1)) for n, name in enumerate(names)]


@pytest.mark.parametrize("pattern", ["rspec {}/4", "test (ubuntu-22.04, {})"])
def test_one_slow_shard(daemon, pattern):
    names = [pattern.format(n) for n in range(1, 5)]
    history = History(legs(names), 40, merge_requests=0.4)
    rebalance, = offered(daemon, history, "rebalance")
    assert rebalance["shard"] == names[2]
    assert rebalance["saves_seconds"] == pytest.approx(
        history.saving(setting(seconds=300 * 5.4 / 4)), rel=0.15)
    assert report(daemon)["findings"] == []
    assert re.search(re.escape(names[2]) + r"`? takes 2\.[345] times", text(daemon))


@pytest.mark.parametrize("jobs", [
    legs([f"rspec {n}/4" for n in range(1, 5)], 1),
    legs([f"test ({name})" for name in ["linux", "macos", "windows"]]),
    legs([f"test (3.{n})" for n in range(1, 4)]),
    legs([f"test ({n})" for n in [18, 19, 20]])], ids=["even", "systems", "versions", "releases"])
def test_nothing_to_rebalance(daemon, jobs):
    assert offered(daemon, History(jobs, 25), "rebalance") == []


def test_a_free_runner_for_each_class(daemon):
    history = History([Job("compile", "build", 100, queue=40),
                       Job("train", "test", 200, tag="gpu", queue=300)], 40)
    found = offered(daemon, history, "no_queue")
    assert [each["runner_class"] for each in found] == ["gpu", "linux"]
    assert [each["saves_seconds"] for each in found] == pytest.approx(
        [history.saving(setting(name, queue=0)) for name in ["train", "compile"]], rel=0.05)
    assert re.search("Always have a runner free in the class `?gpu", text(daemon))


@pytest.mark.parametrize("runs, is_offered", [
    (lambda run: run.index < 30, False), (lambda run: run.index % 12 == 1, True)],
    ids=["gone", "seldom"])
def test_none_for_a_job_that_is_gone(daemon, runs, is_offered):
    history = History([Job("unit"), Job("old", "deploy", 900, tag="gpu", queue=200)], 48,
                      lambda run: runs(run) or run.remove("old"))
    assert ("old" in [each["job"] for each in offered(daemon, history, "halve")]) == is_offered
    assert ("gpu" in [each["runner_class"] for each in report(daemon)["what_if"]]) == is_offered


def test_none_for_an_outage_that_has_ended(daemon):
    start = MIDNIGHT + 12 * HOUR

    def scenario(run):
        if start <= run.time < start + 4 * HOUR:
            run["unit"].queue, run["unit"].queue_noise = start + 4 * HOUR - run.time, 0

    free, = offered(daemon, History([Job("unit")], 90, scenario, every=HOUR / 3), "no_queue")
    assert free["saves_seconds"] < 8
    outage, = report(daemon)["findings"]
    assert "outage" in outage["text"] and not outage["ongoing"]


@pytest.mark.parametrize("told_start", [False, True])
def test_none_for_jobs_that_were_cancelled_after_a_day_in_the_queue(daemon, told_start):
    history = History([Job("unit")], 90, every=6 * HOUR)
    for run in history.runs[10:70]:
        attempt, = run.attempts
        attempt.finished = attempt.ready + 24 * HOUR
        attempt.started = attempt.finished if told_start else None
        attempt.status = run.pipeline.status = "canceled"

    free, = offered(daemon, history, "no_queue")
    assert free["saves_seconds"] < 8
    outage, = report(daemon)["findings"]
    assert "60 attempts never started" in outage["detail"] and not outage["ongoing"]


def test_none_for_a_run_that_nobody_waits_for(daemon):
    def scenario(run):
        if run.index % 2:
            run.source, run.jobs = "schedule", [Job("soak", seconds=3000, tag="gpu", queue=500)]

    assert [each["job"] for each in offered(
        daemon, History([Job("unit")], 30, scenario), "halve")] == ["unit"]
    assert "gpu" not in [each["runner_class"] for each in report(daemon)["what_if"]]


def test_what_saves_most_is_done_first(daemon):
    feed(daemon, History([Job("unit", flakiness=0.3), Job("train", "deploy", 20, queue=900)], 40))
    assert [each["cause"] for each in report(daemon)["findings"]] == ["flaky"]
    assert re.search(r" 1\. [^.]*Always have a runner free.* 2\. .*unit", text(daemon))


def test_a_few_seconds_on_hosted_runners_are_no_reason_to_add_any(start_daemon):
    daemon = start_daemon(**real_github.CONFIG)
    for number in range(30):
        at = 7200 * number
        run = github.run(None, at, at + 100, sha=f"{number + 1:040x}")
        real_github.feed(daemon, github.hooks(run, [github.job(run, "test", at, at + 6, at + 100)]))
    words = " ".join(daemon.ctl("report", "--since", "2020-01-01").stdout.split())
    assert "does not show that runners are lacking" in words and "Add runners" not in words


def first_things(daemon):
    return re.search(r"DO FIRST (.*?) (OTHER FINDINGS|WHERE THE WAIT)", text(daemon))[1]


def test_a_problem_comes_before_halving_a_job_that_would_save_more(daemon):
    def scenario(run):
        run["lint"].seconds += 60 * (run.index >= 30)

    feed(daemon, History([Job("lint", "build", 60), Job("unit", "test", 900)], 60, scenario))
    assert re.match(r"1\. `lint` got .* 2\. .*Make `unit` twice as fast", first_things(daemon))


def test_a_job_whose_slowdown_was_fixed_is_not_among_the_first_things(daemon):
    def scenario(run):
        run["unit"].seconds += 600 * (30 <= run.index < 80)

    history = History([Job("lint", "build", 200), Job("unit", "test", 300)], 100, scenario)
    assert offered(daemon, history, "halve")[0]["job"] == "unit"
    assert re.findall(r"Make `(\w+)` twice", first_things(daemon)) == ["lint"]
