"""Holds a trial's result against the figure that the docs give for it."""

import os
from math import comb

# "make test" shortens the longest trials. "make test-sanitized" and pytest alone do not.
SHORT = bool(os.environ.get("PIPETRACE_SHORT"))
LUCK = 0.01  # a result is clearly worse if the documented rate gives one so bad this seldom


def _chance_of_at_most(count, total, rate):
    return sum(comb(total, n) * rate ** n * (1 - rate) ** (total - n) for n in range(count + 1))


def assert_as_documented(what, results, documented):
    """`results` are true for each success, and `documented` is (successes, trials)."""
    count, total = sum(map(bool, results)), len(results)
    print(f"MEASURED {what}: {count} of {total}")
    assert total > 0, f"{what}: there were no trials"
    rate = (documented[0] + 1) / (documented[1] + 2)  # no run of successes proves certainty
    assert _chance_of_at_most(count, total, rate) >= LUCK, (
        f"{what}: {count} of {total} is clearly below {documented[0]} of {documented[1]}")
