"""Polling, so that no test sleeps for a fixed time."""

import time

# Only a failing test waits this long.
TIMEOUT = 20


def wait_until(condition, what, timeout=TIMEOUT):
    """Return the first true value of condition(). `what` is text, or a function giving it."""
    deadline = time.monotonic() + timeout
    pause = 0.004
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what() if callable(what) else what}")
        # A costly condition, such as one that runs a command, must leave the CPU to the daemon.
        time.sleep(max(pause, min(5 * (time.monotonic() - began), 0.1)))
        pause = min(pause * 1.5, 0.05)


def countdown(seconds):
    """A function that says if `seconds` have passed. Until then, nothing may have expired."""
    end = time.monotonic() + seconds - 0.002  # the daemon counts whole milliseconds
    return lambda: time.monotonic() > end
