"""Watching and filling a daemon's state folder."""

import contextlib
import os
import sqlite3
import threading

from . import records
from .payloads import job, pipeline
from .sink import Answer

QUICK = {"initial_interval": "5ms", "max_interval": "20ms"}
UNSAMPLED = {"service": None, "processors": {"probabilistic_sampler": {"sampling_percentage": 0}}}


def exporters(**backends):
    """Sections for exporters given as name=(sink, its sending_queue)."""
    return {"service": None, "exporters": {
        f"otlp_http/{name}": {"endpoint": sink.url, "retry_on_failure": QUICK,
                              **({"sending_queue": queue} if queue else {})}
        for name, (sink, queue) in backends.items()}}


def blind(sink):
    """Makes a backend take everything unread, which is quicker."""
    sink.record = lambda *request: Answer()


def wide(jobs=50, **fields):
    """A pipeline whose long job names take up much history."""
    return pipeline([job(f"{n:0200}") for n in range(jobs)], **fields)


class Sampler:
    """As a context, keeps the largest size that the files of the state folder reach together."""

    def __init__(self, daemon):
        self.peak, self._folder, self._stop = 0, daemon.state_dir, threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._thread.join()

    def size(self):
        return sum(entry.stat().st_size for entry in os.scandir(self._folder))

    def _run(self):
        while not self._stop.wait(0.002):
            with contextlib.suppress(FileNotFoundError):
                self.peak = max(self.peak, self.size())


def edit(daemon, script):
    """Stop the daemon, run SQL on its database, and start it again."""
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "ledger.db")) as database:
        records.unpack(database)
        database.executescript(script)
    daemon.start()


def count(daemon, table):
    return daemon.rows(f"SELECT count(*) FROM {table}")[0][0]


def orphans(daemon):
    return count(daemon, "attempts WHERE pipeline NOT IN (SELECT key FROM pipelines)")
