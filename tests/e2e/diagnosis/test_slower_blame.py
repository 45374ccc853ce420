"""No commit is to blame if a job got slower through its runners, a schedule or by degrees."""

import pytest

from harness.simulate import RECEIVER, History, Job, feed, report
from harness.trial import SHORT, assert_as_documented

AT = 60


@pytest.fixture
def findings(start_daemon):
    daemon = start_daemon(receiver=RECEIVER)

    def of(scenario, count=140):
        history = History([Job("unit", seconds=400)], count, scenario)
        feed(daemon, history)
        return history, report(daemon)["findings"]
    return of


@pytest.mark.parametrize("slow", [(4,), (9,), (7, 8, 9)], ids=["old", "new", "most"])
def test_runners_that_are_slow_are_named(findings, slow):
    def scenario(run):
        runners = (1, 2, 4) if run.index < AT else (1, 2, *slow)
        runner = runners[int(run.chance("runner") * len(runners))]
        run["unit"].runners = (runner,)
        run["unit"].seconds *= 2 if run.index >= AT and runner in slow else 1

    history, (found,) = findings(scenario)
    assert sorted(found["runners"]) == [f"linux-{number}" for number in slow]
    assert (found["cause"], found["commit"], found["commits"]) == ("slower", None, None)
    assert f"`linux-{slow[0]}`" in found["text"] and f"`linux-{slow[0]}`" in found["advice"]
    assert found["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)


@pytest.mark.parametrize("factor", [1.3, 1.6])
def test_runners_that_always_differed_do_not_clear_a_commit(findings, factor):
    def scenario(run):
        runner = 1 + int(run.chance("runner") * 4)
        run["unit"].runners = (runner,)
        run["unit"].seconds *= (2.5 if runner > 2 else 1) * (factor if run.index >= AT else 1)

    history, (found,) = findings(scenario)
    assert found["runners"] == [] and history.runs[AT].sha in found["commits"]


def test_a_new_schedule_that_does_more_work_is_no_slowdown(findings):
    def scenario(run):
        if run.index >= AT and run.index % 3 == 0:
            run.source, run["unit"].seconds = "schedule", 1600

    assert findings(scenario)[1] == []


def test_a_schedule_that_does_the_same_work_adds_to_the_evidence(findings):
    def scenario(run):
        run.source = "schedule" if run.index % 2 else "push"
        run["unit"].seconds *= 1 + (run.index >= 18)

    history, (found,) = findings(scenario, 36)
    assert found["commit"] == history.runs[18].sha


@pytest.mark.parametrize("earlier", [0, 200], ids=["alone", "after a commit slowed both"])
def test_a_schedule_that_alone_got_slower_is_said_to(findings, earlier):
    def scenario(run):
        if run.index % 2 == 0:
            run.source, run["unit"].seconds = "schedule", 1600 if run.index < 90 else 2800
        run["unit"].seconds += earlier * (run.index >= 30)

    found = findings(scenario)[1][-1]
    assert (found["origin"], found["commit"], found["wait_seconds"]) == ("schedule", None, 0)
    assert "in scheduled runs" in found["text"]


@pytest.mark.parametrize("every", [2, 20], ids=["many pushes", "few pushes"])
def test_a_commit_that_slows_pushes_and_schedules_is_one_finding(findings, every):
    def scenario(run):
        if run.index % every:
            run.source, run["unit"].seconds = "schedule", 800
        run["unit"].seconds *= 1.5 if run.index >= AT else 1

    history, (found,) = findings(scenario)
    assert history.runs[AT].sha in found["commits"]
    added = sum(run.runner_seconds for run in history.runs[AT:]) / 3
    assert found["runner_seconds"] == pytest.approx(added, rel=0.2)


def fading_cache(job, way, chance):
    job.hit_rate = 0.95 - 0.9 * way


def swelling_runs(job, way, chance):
    job.seconds *= 1 + way


def rolled_out(job, way, chance):
    job.seconds *= 2 if chance < way else 1


@pytest.mark.parametrize("change, cleared, single", [
    (fading_cache, 40, 34), (swelling_runs, 39, 38), (rolled_out, 40, 38)])
def test_a_gradual_change_accuses_no_commit(start_daemon, change, cleared, single):
    def scenario(run):
        change(run["unit"], min(max((run.index - 55) / 30, 0), 1), run.chance("new image"))

    def findings_of(seed):
        daemon = start_daemon(receiver=RECEIVER)
        job = Job("unit", seconds=400, miss_cost=300, shards=4 if seed % 2 else 1)
        feed(daemon, History([job], 140, scenario, seed=seed))
        found = report(daemon)["findings"]
        daemon.stop()
        return found

    lists = [findings_of(seed) for seed in range(200, 204 if SHORT else 240)]
    surest = [max(each["confidence"] or 0 for each in found) for found in lists]
    assert_as_documented(f"{change.__name__}, no commit accused", [each < 0.8 for each in surest],
                         (cleared, 40))
    assert_as_documented(f"{change.__name__}, one finding", [len(found) == 1 for found in lists],
                         (single, 40))


def test_a_gradual_change_is_called_so(findings):
    def scenario(run):
        swelling_runs(run["unit"], min(max((run.index - AT) / 10, 0), 1), 0)

    history, (found,) = findings(scenario)
    assert "gradual change over" in found["text"] and "most likely" not in found["text"]
    assert {run.sha for run in history.runs[AT + 3:AT + 8]} <= set(found["commits"])


def test_a_commit_pushed_after_many_merge_requests_got_slower_is_innocent(start_daemon):
    def scenario(run):
        if run.index % 4 or 60 < run.index < 110:
            run.branch, run.source = f"topic-{run.index // 2}", "merge_request_event"
        run["unit"].seconds *= 1 + (run.index >= 70)

    daemon = start_daemon(receiver=RECEIVER)
    feed(daemon, History([Job("unit", seconds=400)], 130, scenario))
    (found,) = report(daemon)["findings"]
    assert found["commit"] is None


@pytest.mark.parametrize("seed", range(3))
def test_two_sudden_changes_in_noisy_shards_are_both_dated(start_daemon, seed):
    def scenario(run):
        run["unit"].seconds *= 1.4 ** ((run.index >= AT) + (run.index >= AT + 10))

    daemon = start_daemon(receiver=RECEIVER)
    history = History([Job("unit", seconds=400, noise=0.1, shards=4)], 140, scenario, seed=seed)
    feed(daemon, history)
    assert {each["commit"] for each in report(daemon)["findings"] if each["confidence"] >= 0.8} == {
        history.runs[AT].sha, history.runs[AT + 10].sha}


def test_caches_of_two_legs_that_break_at_different_commits_are_two_findings(start_daemon):
    def scenario(run):
        for job, at in zip(run.jobs, (50, 90)):
            job.hit_rate = int(run.index < at)

    daemon = start_daemon(receiver=RECEIVER)
    history = History([Job(f"test: [{leg}]", seconds=400, miss_cost=300)
                       for leg in ("linux", "mac")], 140, scenario)
    feed(daemon, history)
    assert {each["commit"] for each in report(daemon)["findings"] if each["confidence"] >= 0.8} == {
        history.runs[50].sha, history.runs[90].sha}


@pytest.mark.parametrize("apart", [6, 15, 40])
def test_two_sudden_changes_are_not_taken_for_a_gradual_one(findings, apart):
    def scenario(run):
        run["unit"].seconds *= 1.5 ** ((run.index >= AT) + (run.index >= AT + apart))

    history, found = findings(scenario)
    assert {each["commit"] for each in found if each["confidence"] >= 0.8} == {
        history.runs[AT].sha, history.runs[AT + apart].sha}
