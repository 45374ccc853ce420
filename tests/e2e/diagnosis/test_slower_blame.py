"""A job can get slower through its runners or a schedule, and then no commit is to blame."""

import pytest

from harness.simulate import RECEIVER, History, Job, feed, report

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
