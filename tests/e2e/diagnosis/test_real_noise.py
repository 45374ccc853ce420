"""Trials on real durations: a series is shuffled, so that it is steady, and a change is planted."""

import itertools
import os
import random
import statistics
from collections import namedtuple

import pytest

from harness import real, seeded, simulate
from harness.trial import assert_as_documented

pytestmark = pytest.mark.shared

FULL = bool(os.environ.get("PIPETRACE_FULL"))
RUNS_LEAST, SECONDS_LEAST = 60, 30
DEVELOPED_ON = ["bitcoin", "more/julia", "more/autoware"]
SURE = 0.8
SERIALS = itertools.count()

# `off` is in runs, and None if no commit was named. `holds` is about `commits`.
Outcome = namedtuple("Outcome", "off holds confidence false_alarms")


def passed_runs(name):
    """Without the jobs that began late: those that took over from others would be true changes."""
    rows, runs = sorted(real.rows(name), key=lambda row: row.created), {}
    early = {row.job for row in rows[:len(rows) // 5]}
    for row in rows:
        if row.result == "success" and row.job in early:
            run = runs.setdefault(row.run, (row.created, f"{len(runs):040x}", row.branch, {}))
            run[3].setdefault(row.job, row.duration)
    return list(runs.values())


def series_of(runs):
    """The runs of each job on main, and those on all other branches."""
    series = {}
    for run in runs:
        for job in run[3]:
            series.setdefault((job, run[2] == "main"), []).append(run)
    return series


def shuffle(series, dice):
    for (job, _), runs in series.items():
        for run, took in zip(runs, dice.sample([run[3][job] for run in runs], len(runs))):
            run[3][job] = took


def worth_a_trial(series):
    jobs = [(job, runs) for (job, main), runs in series.items()
            if main and len(runs) >= RUNS_LEAST
            and statistics.median(run[3][job] for run in runs) >= SECONDS_LEAST]
    assert jobs, "the history has no job to try"
    return jobs


def findings(daemon, runs):
    """Each trial is a new project, since the daemon remembers a project's earlier findings."""
    repo = f"real/noise-{next(SERIALS)}"
    seeded.write_passed(daemon.state_dir / "ledger.db", repo, runs)
    found = simulate.report(daemon, "--repo", repo)["findings"]
    seeded.erase(daemon.state_dir / "ledger.db")
    return [each for each in found if each["cause"] in ("slower", "cache")]


def plant(daemon, runs, job, own, dice):
    """Slows `job` from one of `own` on. All findings but the nearest of that are false alarms."""
    at = dice.randrange(len(own) // 5, len(own) * 4 // 5)
    found = findings(daemon, [
        (when, sha, branch, {name: took * (1.25 if name == job and when >= own[at][0] else 1)
                             for name, took in jobs.items()}) for when, sha, branch, jobs in runs])
    off = {run[1]: abs(index - at) for index, run in enumerate(own)}
    told = [each for each in found if each["worse"] and each["job"] == job
            and each["commit"] in off]
    if not told:
        return Outcome(None, None, None, len(found))
    best = min(told, key=lambda each: off[each["commit"]])
    return Outcome(off[best["commit"]], own[at][1] in best["commits"], best["confidence"],
                   len(found) - 1)


def plant_in_single_jobs(daemon, name, trials, dice):
    jobs, outcomes = worth_a_trial(series_of(passed_runs(name))), []
    for job, runs in dice.choices(jobs, k=trials):
        alone = [(when, sha, "main", {job: took[job]}) for when, sha, _, took in runs]
        shuffle(series_of(alone), dice)
        outcomes.append(plant(daemon, alone, job, alone, dice))
    print(f"MEASURED {name}: {sum(are_near(outcomes))} of {trials} within three runs,",
          f"{sum(each.false_alarms for each in outcomes)} false alarms,",
          f"{sum(are_held(outcomes))} of {len(are_held(outcomes))} in `commits`,",
          f"{sum(are_sure_and_right(outcomes))} of {len(are_sure_and_right(outcomes))} sure")
    return outcomes


def are_near(outcomes):
    return [each.off is not None and each.off <= 3 for each in outcomes]


def are_held(outcomes):
    return [each.holds for each in outcomes if each.off is not None]


def are_sure_and_right(outcomes):
    return [each.off == 0 for each in outcomes if each.off is not None and each.confidence >= SURE]


def are_clean(outcomes):
    return [each.false_alarms == 0 for each in outcomes]


def test_slowdown_in_four_projects(daemon):
    dice = random.Random(20261231)
    outcomes = [outcome for name in real.names("more")
                for outcome in plant_in_single_jobs(daemon, name, 10, dice)]
    assert len(outcomes) == 40
    assert sum(are_near(outcomes)) >= 32
    assert sum(each.false_alarms for each in outcomes) <= 1
    assert statistics.mean(are_held(outcomes)) >= 0.9
    assert statistics.mean(are_sure_and_right(outcomes)) >= SURE


def test_slowdown_in_one_shuffled_series(daemon):
    dice = random.Random(1)
    outcomes = [outcome for name in DEVELOPED_ON
                for outcome in plant_in_single_jobs(daemon, name, 200 if FULL else 20, dice)]
    assert_as_documented("one job, within three runs", are_near(outcomes), (556, 600))
    assert_as_documented("one job, no false alarm", are_clean(outcomes), (598, 600))
    assert_as_documented("one job, in `commits`", are_held(outcomes), (581, 588))
    assert_as_documented("one job, right when sure", are_sure_and_right(outcomes), (86, 91))


def test_slowdown_in_a_whole_shuffled_history(daemon):
    dice, runs, outcomes = random.Random(2), passed_runs("bitcoin"), []
    series = series_of(runs)
    jobs = worth_a_trial(series)
    for job, own in jobs * 3 if FULL else jobs[::3]:
        shuffle(series, dice)
        outcomes.append(plant(daemon, runs, job, own, dice))
    assert_as_documented("all jobs, within three runs", are_near(outcomes), (48, 51))
    assert_as_documented("all jobs, no false alarm", are_clean(outcomes), (48, 51))
    assert_as_documented("all jobs, in `commits`", are_held(outcomes), (49, 49))


def test_shuffled_histories_raise_no_alarm(daemon):
    dice, quiet = random.Random(3), []
    for name in DEVELOPED_ON:
        runs = passed_runs(name)
        series = series_of(runs)
        worth_a_trial(series)
        for _ in range(30 if FULL else 4):
            shuffle(series, dice)
            quiet.append(not findings(daemon, runs))
    assert_as_documented("nothing planted, no alarm", quiet, (90, 90))
