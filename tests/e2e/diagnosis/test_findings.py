"""What the report finds in seeded 90-day histories, and what it leaves alone."""

import json
import os

import pytest

from harness.seeded import History, erase
from harness.trial import SHORT, assert_as_documented

FULL = bool(os.environ.get("PIPETRACE_FULL"))
TRIALS = 100 if FULL else 10 if SHORT else 40


@pytest.fixture
def changes(daemon):
    """Writes a history under a scenario, and returns the changes that the report finds in it."""
    def find(history, scenario=None):
        history.write(daemon.state_dir / "ledger.db", scenario)
        assert history.times and history.jobs
        done = daemon.ctl("report", "--repo", history.repo, "--since", "100d", "--json")
        assert done.returncode == 0, done.stderr
        erase(daemon.state_dir / "ledger.db")
        return [found for found in json.loads(done.stdout)["findings"] if found["kind"] != "flaky"]
    return find


def check(what, trial, documented):
    assert_as_documented(what, [trial(seed) for seed in range(TRIALS)], (documented, 100))


def is_near(history, found, index):
    return found["kind"] == "sudden" and abs(history.shas.index(found["commit"]) - index) <= 2


def test_cache_cliff(changes):
    def trial(seed):
        history = History(seed, f"cliff/{seed}")
        at, job = history.middle(), history.jobs[0]
        found = changes(history, lambda n, _: setattr(job, "hit_rate", 0.12 if n >= at else 0.95))
        found = [each for each in found if each["metric"] == "cache_hit_rate"]
        return (len(found) == 1 and is_near(history, found[0], at)
                and found[0]["before"] > 0.8 and found[0]["after"] < 0.3)

    check("cache cliff within two commits", trial, 98)


def test_slowdown_of_thirty_percent(changes):
    def trial(seed):
        history = History(seed, f"slow/{seed}")
        at, job = history.middle(), history.jobs[seed % 5]
        found = changes(history, lambda n, _: setattr(job, "slowdown", 1.3 if n >= at else 1))
        return (len(found) == 1 and is_near(history, found[0], at) and found[0]["job"] == job.name
                and 1.2 < found[0]["after"] / found[0]["before"] < 1.4
                and found[0]["time_went_into"] == "running")

    check("30% slowdown within two commits", trial, 99)


def test_creep_of_four_percent_a_week(changes):
    def trial(seed):
        history = History(seed, f"creep/{seed}")
        job = history.jobs[seed % 5]
        found = changes(history, lambda _, day: setattr(job, "slowdown", 1.04 ** (day / 7)))
        return ([(each["kind"], each["job"]) for each in found] == [("creep", job.name)]
                and 3 < found[0]["percent_per_week"] < 5)

    check("creep as a creep", trial, 100)


def test_runner_shortage(changes):
    def trial(seed):
        history = History(seed, f"short/{seed}")
        at = history.middle()
        for job in history.jobs[:3]:
            job.runner_class = "large"

        def scenario(index, _):
            for job in history.jobs[:3]:
                job.shortage = 8 if index >= at else 1

        return [(each["kind"], each["time_went_into"], each.get("runner_class"))
                for each in changes(history, scenario)] == [("sudden", "waiting", "large")]

    check("runner shortage as one finding of waiting", trial, 100)


def test_steady_histories_of_fifty_jobs(changes):
    quiet = [not changes(History(seed, f"steady/{seed}", jobs=50)) for seed in range(TRIALS // 5)]
    assert_as_documented("steady histories with no finding", quiet, (20, 20))
    assert all(quiet)


@pytest.mark.parametrize("factors, ongoing", [((1.4, 2), [True, True]), ((1.5, 1), [False])],
                         ids=["stairs", "mended"])
def test_two_changes_in_one_job(changes, factors, ongoing):
    history = History(1, "twice/over")
    job, first, second = history.jobs[1], len(history.times) // 3, len(history.times) * 2 // 3
    found = changes(history, lambda n, _: setattr(
        job, "slowdown", (1, *factors)[(n >= first) + (n >= second)]))
    found.sort(key=lambda each: each["since"])
    assert [each["ongoing"] for each in found] == ongoing
    assert all(each["worse"] and is_near(history, each, at)
               for each, at in zip(found, (first, second)))


def test_change_in_the_last_days_is_found(changes):
    history = History(2, "just/now")
    job, at = history.jobs[1], len(history.times) - 15
    found = changes(history, lambda n, _: setattr(job, "slowdown", 1.8 if n >= at else 1))
    assert [is_near(history, each, at) for each in found] == [True]
