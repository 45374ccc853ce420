"""Webhook traffic from background threads."""

import http.client
import threading

from . import payloads
from .wait import wait_until


class Load:
    """As a context, posts distinct pipelines, a connection each, and sorts them by their fate."""

    LIMIT = 200_000

    def __init__(self, daemon, threads=3, jobs=3, pause=0):
        self.acknowledged, self.failures, self._outcomes = [], [], set()
        self._daemon, self._jobs, self._pause = daemon, jobs, pause
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._run) for _ in range(threads)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        for thread in self._threads:
            thread.join()
        assert self._outcomes <= {(200, "stored")}, "each event is new"

    def advance(self, count):
        """Wait for `count` more events to be acknowledged."""
        goal = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= goal,
                   lambda: f"{count} more 200s; failures: {self.failures[-3:]}")

    def _run(self):
        while not self._stop.wait(self._pause) and len(self.acknowledged) < self.LIMIT:
            body = payloads.pipeline([payloads.job(f"job {n}") for n in range(self._jobs)])
            try:
                reply = self._daemon.post(body)
            except (OSError, http.client.HTTPException) as error:
                reply = error
            if getattr(reply, "status", None) == 200:
                self._outcomes.add(reply.outcome)
                self.acknowledged.append(payloads.trace_id(body))
            else:
                self.failures.append(reply)
                self._stop.wait(0.005)
