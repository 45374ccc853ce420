"""Changes within one job: each cause is one finding, and no second counts for two."""

import pytest

from harness.simulate import HOUR, RECEIVER, History, Job, feed, report

AT = 40


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(receiver=RECEIVER)


def findings(daemon, history):
    feed(daemon, history)
    return report(daemon)["findings"]


def in_all(found):
    return sum(each["wait_seconds"] for each in found)


def cached_job():
    return Job("unit", seconds=10, steps={"setup": 20, "specs": 400}, hit_rate=1, miss_cost=200)


@pytest.mark.parametrize("seed", range(3))
def test_two_steps_that_slow_six_commits_apart_are_two_findings(daemon, seed):
    def scenario(run):
        run["unit"].steps["install"] += 120 * (run.index >= AT)
        run["unit"].steps["specs"] += 150 * (run.index >= AT + 6)

    history = History([Job("unit", seconds=20, steps={"install": 100, "specs": 400})], 80,
                      scenario, seed=seed)
    found = findings(daemon, history)
    assert sorted((each["step"], each["commit"]) for each in found) == [
        ("install", history.runs[AT].sha), ("specs", history.runs[AT + 6].sha)]
    assert in_all(found) == pytest.approx(history.cost(), rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_step_of_one_job_that_slows_a_commit_before_a_common_step_is_apart(daemon, seed):
    def scenario(run):
        run["build"].steps["compile"] += 150 * (run.index >= AT)
        for job in run.jobs:
            job.steps["setup"] += 80 * (run.index > AT)

    history = History([Job("lint", seconds=40, steps={"setup": 20}),
                       Job("build", seconds=10, steps={"setup": 20, "compile": 180}),
                       Job("unit", seconds=200, steps={"setup": 20})], 80, scenario, seed=seed)
    assert sorted((each["step"], each["commit"]) for each in findings(daemon, history)) == [
        ("compile", history.runs[AT].sha), ("setup", history.runs[AT + 1].sha)]


@pytest.mark.parametrize("seed", range(4))
def test_a_creep_and_a_sudden_step_in_one_job_are_each_counted_once(daemon, seed):
    def scenario(run):
        run["unit"].steps["specs"] *= 1.06 ** (run.day / 7)
        run["unit"].steps["setup"] += 80 * (run.index >= 70)

    history = History([Job("unit", seconds=10, steps={"setup": 20, "specs": 300})], 130, scenario,
                      seed=seed, every=8 * HOUR)
    found = findings(daemon, history)
    assert {(each["step"], each["commit"]) for each in found} == {
        ("setup", history.runs[70].sha), ("specs", None)}
    assert in_all(found) == pytest.approx(history.cost(), rel=0.2)


def test_a_move_at_the_commit_of_a_common_step_is_apart(daemon):
    def scenario(run):
        if run.index >= AT:
            run["build"].tag, run["build"].steps["compile"] = "linux", 600
            for job in run.jobs:
                job.steps["setup"] += 80

    history = History([Job("lint", seconds=40, steps={"setup": 20}),
                       Job("build", seconds=10, tag="large", steps={"setup": 20, "compile": 200}),
                       Job("unit", seconds=200, steps={"setup": 20})], 80, scenario)
    move, common = findings(daemon, history)
    assert "moved from `large` to `linux` runners" in move["text"]
    assert common["step"] == "setup" and common["id"] != move["id"]
    assert "moved" not in common["text"]


def test_a_lost_cache_does_not_hide_a_creep(daemon):
    def scenario(run):
        run["unit"].steps["specs"] *= 1.05 ** (run.day / 7)
        run["unit"].hit_rate = int(run.index < 90)

    history = History([cached_job()], 150, scenario, every=8 * HOUR)
    found = findings(daemon, history)
    assert {(each["cause"], each["commit"]) for each in found} == {
        ("cache", history.runs[90].sha), ("slower", None)}
    assert in_all(found) == pytest.approx(history.cost(), rel=0.15)


@pytest.mark.parametrize("step_at, cache_at", [(AT, AT + 5), (AT + 5, AT)])
def test_a_cache_and_a_step_are_each_charged_their_own_time(daemon, step_at, cache_at):
    def scenario(run):
        run["unit"].steps["setup"] += 120 * (run.index >= step_at)
        run["unit"].hit_rate = int(run.index < cache_at)

    history = History([cached_job()], 100, scenario)
    cache, step = findings(daemon, history)
    assert (cache["cause"], cache["commit"]) == ("cache", history.runs[cache_at].sha)
    assert (step["step"], step["commit"]) == ("setup", history.runs[step_at].sha)
    assert cache["wait_seconds"] == pytest.approx(200 * (100 - cache_at), rel=0.1)
    assert step["wait_seconds"] == pytest.approx(120 * (100 - step_at), rel=0.1)


def test_a_mended_step_is_over_though_another_got_slower(daemon):
    def scenario(run):
        run["unit"].steps["specs"] += 300 * (AT <= run.index < 80)
        run["unit"].steps["setup"] += 200 * (run.index >= 65)

    history = History([cached_job()], 130, scenario)
    found = findings(daemon, history)
    assert {(each["step"], each["ongoing"]) for each in found} == {
        ("specs", False), ("setup", True)}
    assert in_all(found) == pytest.approx(history.cost(), rel=0.1)


@pytest.mark.parametrize("outer", ["step_script", "checks"])
def test_a_step_within_another_counts_once_beside_a_change_outside_both(daemon, outer):
    def scenario(run):
        job = run["unit"]
        job.steps["specs"] += 200 * (run.index >= AT)
        job.steps[outer] = job.steps["specs"] + 30
        # The simulator adds up all steps.
        job.seconds += 250 * (run.index >= 70) - job.steps["specs"]

    history = History([Job("unit", seconds=300, steps={"specs": 300})], 110, scenario)
    step, rest = findings(daemon, history)
    assert (step["commit"], rest["commit"]) == (history.runs[AT].sha, history.runs[70].sha)
    assert step["wait_seconds"] == pytest.approx(200 * 70, rel=0.1)
    assert rest["wait_seconds"] == pytest.approx(250 * 40, rel=0.1)
    assert rest["text"].startswith(f"`unit` without step `{step['step']}` got")


def moved(steps):
    steps.update(specs=250, setup=170)


def split(steps):
    steps.update(specs=200, browser=200)


def merged(steps):
    steps["setup"] += steps.pop("specs")


@pytest.mark.parametrize("rearrange", [moved, split, merged])
def test_work_that_moves_between_steps_is_no_finding(daemon, rearrange):
    history = History([cached_job()], 80,
                      lambda run: run.index >= AT and rearrange(run["unit"].steps))
    assert findings(daemon, history) == []


def test_a_slow_step_that_was_removed_is_over_and_hides_nothing(daemon):
    def scenario(run):
        run["unit"].steps["setup"] += 150 * (run.index >= AT)
        if run.index >= 80:
            del run["unit"].steps["setup"]
        run["unit"].seconds += 300 * (run.index >= 120)

    history = History([cached_job()], 160, scenario)
    assert {(each["commit"], each["ongoing"]) for each in findings(daemon, history)
            if each["worse"]} == {(history.runs[AT].sha, False), (history.runs[120].sha, True)}


def test_a_step_is_named_as_it_was_called_when_it_got_slower(daemon):
    def scenario(run):
        steps = run["unit"].steps
        steps["setup"] += 150 * (run.index >= AT)
        if run.index >= 90:
            steps["prepare"] = steps.pop("setup")

    found, = findings(daemon, History([cached_job()], 130, scenario))
    assert found["step"] == "setup" and found["ongoing"]


def test_a_change_from_before_steps_were_reported_stays(daemon):
    def scenario(run):
        job = run["unit"]
        job.seconds += 200 * (run.index >= 30)
        job.steps["setup"] += 150 * (run.index >= 90)
        job.steps["specs"] += 300 * (run.index >= 120)
        if run.index < 60:
            job.seconds, job.steps = job.seconds + sum(job.steps.values()), None

    history = History([cached_job()], 150, scenario)
    found = findings(daemon, history)
    assert {each["commit"] for each in found} == {history.runs[at].sha for at in (30, 90, 120)}
    assert in_all(found) == pytest.approx(history.cost(), rel=0.15)


def blamed(history, found):
    runs = {run.sha: run.index for run in history.runs}
    return {(runs.get(each["commit"]), each["worse"], each["ongoing"]) for each in found}


def absorbed(steps):
    steps["specs"] += steps.pop("lint")


def halved(steps):
    steps.update(specs=steps["specs"] - 300, browser=300)


def shifted(steps):
    steps.update(specs=steps["specs"] - 300, setup=steps["setup"] + 300)


@pytest.mark.parametrize("rearrange", [absorbed, halved, shifted])
def test_rearranging_slowed_steps_is_neither_a_fix_nor_a_slowdown(daemon, rearrange):
    def scenario(run):
        steps = run["unit"].steps
        steps["specs"] += 200 * (run.index >= AT)
        steps["setup"] += 150 * (run.index >= 80)
        if run.index >= 120:
            rearrange(steps)

    history = History([Job("unit", seconds=30, steps={"setup": 60, "lint": 60, "specs": 400})], 160,
                      scenario)
    found = findings(daemon, history)
    assert blamed(history, found) == {(AT, True, True), (80, True, True)}
    assert in_all(found) == pytest.approx(history.cost(), rel=0.15)


def test_a_step_that_came_late_does_not_hide_an_older_creep(daemon):
    def scenario(run):
        run["unit"].seconds *= 1.05 ** (run.day / 7)
        if run.index >= 120:
            run["unit"].steps = {"scan": 10 + 70 * (run.index >= 140)}

    history = History([Job("unit", seconds=400)], 160, scenario, every=8 * HOUR)
    found = findings(daemon, history)
    assert blamed(history, found) == {(None, True, True), (140, True, True)}
    assert in_all(found) == pytest.approx(history.cost(), rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_step_within_one_that_later_slowed_again_counts_once(daemon, seed):
    def scenario(run):
        job = run["unit"]
        job.steps["specs"] += 200 * (run.index >= AT)
        job.steps["checks"] = job.steps["specs"] + 30 + 250 * (run.index >= 90)
        job.seconds -= job.steps["specs"]

    history = History([Job("unit", seconds=60, steps={"specs": 400})], 130, scenario, seed=seed)
    found = findings(daemon, history)
    assert blamed(history, found) == {(AT, True, True), (90, True, True)}
    assert in_all(found) == pytest.approx(200 * 90 + 250 * 40, rel=0.15)


def test_a_gradual_speed_up_does_not_hide_a_step_that_got_slower(daemon):
    def scenario(run):
        run["unit"].steps["specs"] *= 0.97 ** (run.day / 7)
        run["unit"].steps["setup"] += 80 * (run.index >= 100)

    history = History([Job("unit", seconds=30, steps={"setup": 60, "specs": 900})], 200, scenario,
                      every=8 * HOUR)
    assert (100, True, True) in blamed(history, findings(daemon, history))


def test_a_step_that_seldom_runs_is_not_gone_between_its_runs(daemon):
    def scenario(run):
        run["unit"].steps = None if run.index % 7 else {"install": 60 + 100 * (run.index >= 100)}

    found, = findings(daemon, History([Job("unit", seconds=400)], 203, scenario))
    assert (found["step"], found["ongoing"]) == ("install", True)


def test_a_small_slowdown_at_the_commit_of_a_large_fix_is_no_rearrangement(daemon):
    def scenario(run):
        run["unit"].steps["specs"] += 300 * (15 <= run.index < 80)
        run["unit"].steps["setup"] += 100 * (run.index >= 80)

    history = History([cached_job()], 130, scenario)
    assert blamed(history, findings(daemon, history)) == {(15, True, False), (80, True, True)}
