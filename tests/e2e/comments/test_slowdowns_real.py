"""How often real merge requests get a comment: with durations shuffled, and with one job slowed."""

import collections
import os
import random

import pytest

from harness import comment_script, real
from harness.trial import SHORT

pytestmark = pytest.mark.shared

# The thresholds were chosen on seeds below 100.
SEEDS = range(100, 108) if os.environ.get("PIPETRACE_FULL") else [100]
PLANTED = 60  # merge requests for each seed and each choice of job


def pipelines(name, dice=None):
    """In the order of their ends. Each job's durations are shuffled on main, and on the rest."""
    rows, series, runs = real.rows(name), {}, {}
    for row in rows:
        runs.setdefault(row.run, []).append(row)
        if row.result == "success":
            series.setdefault((row.job, row.branch == "main"), []).append(row)
    for same in series.values() if dice else []:
        for row, took in zip(same, dice.sample([row.duration for row in same], len(same))):
            row.duration = took
    return sorted(runs.values(), key=lambda run: max(row.finished for row in run))


def is_checked(run):
    last = {row.job: row.result for row in sorted(run, key=lambda row: row.attempt)}
    return run[0].branch != "main" and set(last.values()) == {"success"}


def last_job(run):
    return max(run, key=lambda row: row.finished).job


def delays(run, job):
    """Whether that job, 50% slower, would add two minutes to the pipeline."""
    end = max(row.finished for row in run)
    return any(row.finished + row.duration / 2 >= end + 120 for row in run if row.job == job)


def brings_its_job(remark, runs):
    """No shuffle takes away a job that only this branch has, in the whole history."""
    return {row.branch for run in runs for row in run
            if row.job == remark.causes[0][1]} == {remark.branch}


def remarks_on(runs):
    script = comment_script.Script()
    for run in runs:
        key = script.store(run)
        if run[0].branch != "main":
            script.check(key)
    return script.remarks()


def found_among(runs, slowed):
    """Each merge request of `slowed` in turn has that job take 50% longer, in all its pipelines."""
    script = comment_script.Script()
    for run in runs:
        key, branch = script.store(run), run[0].branch
        if branch in slowed and is_checked(run):
            script.lines += [
                "BEGIN",
                "UPDATE attempts SET finished = finished + (finished - started) / 2 WHERE name ="
                f" '{slowed[branch]}' AND pipeline IN"
                f" (SELECT key FROM pipelines WHERE ref = '{branch}')"]
            script.check(key)
            script.lines.append("ROLLBACK")
    return len({remark.branch for remark in script.remarks()
                if slowed[remark.branch] in [cause[1] for cause in remark.causes]})


def test_shuffled_merge_requests_get_no_comment():
    commented = for_new = total = 0
    for name in real.names():
        for seed in SEEDS:
            runs = pipelines(name, random.Random(seed))
            runs = runs[:len(runs) // 2] if SHORT else runs
            total += len({run[0].branch for run in runs if is_checked(run)})
            remarks = [remark for remark in remarks_on(runs) if not remark.gone]
            right = {each.branch for each in remarks if brings_its_job(each, runs)}
            wrong = {each.branch for each in remarks if not brings_its_job(each, runs)}
            commented, for_new = commented + len(wrong), for_new + len(right - wrong)
    print(f"MEASURED shuffled merge requests with a false comment: {commented} of {total};"
          f" with one on a job that they do add: {for_new}")
    assert commented < total / 100


@pytest.mark.parametrize("which, least", [("usual", 0.5), ("own", 0.25)])
def test_slower_critical_job_gets_a_comment(which, least):
    """The job that most often ends last; or the one that did in the merge request's first pass."""
    found = total = 0
    for name in real.names():
        for seed in SEEDS:
            dice = random.Random(seed)
            runs = pipelines(name, dice)
            passed = [run for run in runs if is_checked(run)]
            (usual, _), = collections.Counter(map(last_job, passed)).most_common(1)
            jobs = {run[0].branch: job for run in reversed(passed)
                    if delays(run, job := usual if which == "usual" else last_job(run))}
            found += found_among(runs, dict(dice.sample(sorted(jobs.items()), PLANTED)))
            total += PLANTED
    print(f"MEASURED with the {which} last job 50% slower: {found} of {total}")
    assert found > least * total
