"""Notices on real noise, with a check after every run. docs/accuracy.md has the figures."""

import os
import random
import statistics

import pytest

from harness import real, relive, seeded, simulate

pytestmark = pytest.mark.shared

FULL = bool(os.environ.get("PIPETRACE_FULL"))
SEED = int(os.environ.get("PIPETRACE_SEED", 1000))
DAY, JOBS, RUNS_LEAST, SECONDS_LEAST = 86400, 50, 60, 30


def real_series():
    """The passing attempts of each real job on main, and on other branches."""
    series = {}
    for name in real.names():
        for row in real.rows(name):
            if row.result == "success" and row.attempt == 1:
                series.setdefault((name, row.job), ([], []))[row.branch != "main"].append(row)
    return [both for both in series.values() if len(both[0]) >= RUNS_LEAST]


def dealt(rows, dice):
    while True:
        yield from dice.sample(rows, len(rows))


def steady(dice, series, days, per_day, merge_requests=0.0):
    """For seeded.write_rows(). Each job deals the durations and queues of a shuffled real one."""
    decks = [[dealt(rows, dice) for rows in series[n % len(series)]] for n in range(JOBS)]
    runs = []
    times = sorted(dice.uniform(0, days * DAY) for _ in range(days * per_day))
    for index, when in enumerate(times):
        other = dice.random() < merge_requests
        cards = [next(deck[other]) for deck in decks]
        runs.append((when, [
            real.Row("", 0, f"{index:040x}", f"pr-{index // 3}" if other else "main",
                     f"job-{chr(97 + n // 26)}{chr(97 + n % 26)}", 1, card.queued, card.queued,
                     card.duration, "success") for n, card in enumerate(cards)]))
    return runs


def told_of(daemon, runs, first_check=1, prepare=None):
    database = daemon.state_dir / "ledger.db"
    seeded.write_rows(database, "real/noise", runs)
    if prepare:
        prepare(database)
    told = relive.notices(daemon, first_check)
    seeded.erase(database)
    return told


@pytest.mark.parametrize("per_day, merge_requests, trials", [(4, 0, 8), (8, 0.5, 1)] if FULL
                         else [(2, 0, 1)])
def test_steady_project_hears_little(daemon, per_day, merge_requests, trials):
    series, told = real_series(), []
    for seed in range(SEED, SEED + trials):
        told += told_of(daemon, steady(random.Random(seed), series, 90, per_day, merge_requests))
    for each in told:
        print("MEASURED false:", each.runs, each.event, each.finding["text"])
    print(f"MEASURED {len(told)} notices in {trials} times 90 days, {per_day} runs a day")
    assert len(told) <= trials


def plant_cliff(dice, job, runs, at):
    """It hits 95% of the time and then 10%, and a miss takes 60% longer."""
    hits = [dice.random() < (0.95 if index < at else 0.1) for index in range(len(runs))]
    for hit, (_, rows) in zip(hits, runs):
        rows[job].duration *= 1 if hit else 1.6
    return lambda database: seeded.write_lookups(database, runs[0][1][job].job, hits)


def plant_slowdown(factor):
    def plant(dice, job, runs, at):
        for _, rows in runs[at:]:
            rows[job].duration *= factor
    return plant


PLANTS = [("a cliff", plant_cliff, 10), ("50%", plant_slowdown(1.5), 16),
          ("20%", plant_slowdown(1.2), 30)]


@pytest.mark.parametrize("name, plant, within", PLANTS if FULL else PLANTS[:1])
def test_delay(daemon, name, plant, within):
    """A later stage of its own puts the job on the critical path."""
    series, at, delays, extra = real_series(), 100, [], 0
    jobs = [n for n, (rows, _) in enumerate(series)
            if statistics.median(row.duration for row in rows) >= SECONDS_LEAST]
    for job in jobs if FULL else jobs[:3]:
        dice = random.Random(SEED + job)
        runs = steady(dice, series, 40, 4)[:at + 2 * within]
        prepare = plant(dice, job, runs, at)
        for _, rows in runs:
            rows[job].started += max(row.finished for row in rows if row is not rows[job])
        told = told_of(daemon, runs, at + 1, prepare)
        own = [each.runs - at for each in told
               if each.event == "finding" and runs[0][1][job].job in each.finding["jobs"]]
        delays.append(own[0] if own else float("inf"))
        extra += len(told) - bool(own)
    print(f"MEASURED runs until {name} is told: median {statistics.median(delays)},"
          f" {extra} further notices; {sorted(delays)}")
    assert statistics.median(delays) <= within
    assert extra <= len(delays) / 10


@pytest.mark.skipif(not FULL, reason="takes a minute")
def test_real_history_in_its_true_order(daemon):
    for name in real.names():
        simulate.feed(daemon, real.History(name))
    told = relive.notices(daemon)
    for each in told:
        print("MEASURED", each.runs, each.event, each.finding["text"], each.finding["detail"])
    assert 0 < len(told) <= 20 * len(real.names())
    sent = [each.finding for each in told if each.event == "finding"]
    repeats = [later["text"] for n, later in enumerate(sent) for earlier in sent[:n]
               if (later["cause"], later["job"]) == (earlier["cause"], earlier["job"])
               and later["since"] <= earlier["since"]]
    assert repeats == []
