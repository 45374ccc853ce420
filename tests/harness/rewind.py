"""Plays a stored history again on a clock of its own, for the watcher of late jobs."""

import json
import sqlite3
import subprocess
from contextlib import closing

from . import programs, records

MINUTE = 60_000
QUEUED, RUNNING, ENDED = 2, 3, 4  # attempts.progress


def _changes(database):
    """(time, statement, values) for each step by which the stored rows came to be."""
    steps = []
    spans = {}
    for pipeline, id, started, finished, queued in database.execute(
            "SELECT pipeline, id, started, finished, queued FROM attempts WHERE finished"):
        entered = (started or finished) - max(queued, 0)
        span = spans.setdefault(pipeline, [entered, finished])
        span[:] = min(span[0], entered), max(span[1], finished)
        for time, values in [(entered, (QUEUED, 0, 0)), (started, (RUNNING, started, 0)),
                             (finished, (ENDED, started, finished))]:
            if time:
                steps.append((time, "UPDATE attempts SET progress = ?, started = ?, finished = ?,"
                              " enqueued = ?, result = iif(?3, outcome, 0) WHERE pipeline = ? AND"
                              " id = ?", (*values, entered, pipeline, id)))
                steps.append((time, "UPDATE pipelines SET arrived = ? WHERE key = ?",
                              (time, pipeline)))
    for key, (first, last) in spans.items():
        steps.append((first, "UPDATE pipelines SET active = 1 WHERE key = ?", (key,)))
        steps.append((last, "UPDATE pipelines SET active = 0, trace_id = x'01' WHERE key = ?",
                      (key,)))
    return sorted(steps, key=lambda step: step[0])


def late_notices(daemon, every=MINUTE):
    """Stops the daemon, and spoils its database. Returns (Unix seconds, notice) for each notice.

    Pipelines must have been fed in order.
    """
    daemon.stop()
    path, told = daemon.state_dir / "ledger.db", []
    with closing(sqlite3.connect(path)) as database:
        records.unpack(database)
        steps = _changes(database)[::-1]
        database.executescript("""
            PRAGMA synchronous = OFF;
            ALTER TABLE attempts ADD outcome;
            UPDATE attempts SET outcome = result, result = 0, progress = 0, started = 0,
                finished = 0;
            UPDATE pipelines SET active = 0, trace_id = NULL, stopped = 0, arrived = 0""")
        with subprocess.Popen([programs.BUILD / "helpers/late", path], text=True, bufsize=1,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
            for now in range(steps[-1][0], steps[0][0] + every, every):
                while steps and steps[-1][0] <= now:
                    database.execute(*steps.pop()[1:])
                database.commit()
                print(now, file=watcher.stdin)
                if line := watcher.stdout.readline().strip():
                    told.append((now / 1000, json.loads(line)))
        assert watcher.returncode == 0
    return told
