"""A real OpenTelemetry Collector on loopback, read through its file exporter."""

import contextlib
import http.client
import json
import os
import subprocess
from pathlib import Path

from harness import otlp, programs
from harness.wait import TIMEOUT, wait_until

COLLECTOR = programs.ROOT / os.environ.get("PIPETRACE_TOOLS", "build/tools") / "collector"


def _whole_lines(path):
    """The lines written so far, less one that is still being written. They must be UTF-8."""
    data = path.read_bytes() if path.exists() else b""
    return [line.decode() for line in data.split(b"\n")[:-1]]


class Collector:
    """Runs as a context, with its files in `folder`. It can stand in for a harness Sink."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._log, self._traces = self._folder / "collector.log", self._folder / "traces.jsonl"
        self._process = self.endpoint = None

    def _config(self):
        return {
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": "127.0.0.1:0"}}}},
            "exporters": {"file": {"path": str(self._traces), "flush_interval": "10ms"}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}, "logs": {"encoding": "json"}},
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["file"]}},
            },
        }

    def __enter__(self):
        config = self._folder / "collector.yaml"
        config.write_text(json.dumps(self._config()))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [COLLECTOR, "--config", config], env=programs.environment(),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            self.endpoint = self._wait_for_log("Starting HTTP server")["endpoint"]
            self._wait_for_log("Everything is ready")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()

    def _wait_for_log(self, message):
        def entry():
            assert self._process.poll() is None, f"the Collector exited:\n{self._log.read_text()}"
            return next((json.loads(line) for line in _whole_lines(self._log) if message in line),
                        None)
        return wait_until(entry, lambda: f"{message!r} in:\n{self._log.read_text()}")

    @property
    def url(self):
        return f"http://{self.endpoint}"

    @property
    def spans(self):
        """Every span that the Collector has written, in order."""
        return otlp.Spans(span for line in _whole_lines(self._traces)
                          for span in otlp.from_json(line))

    def wait_for(self, count=1, **wanted):
        """Wait for at least `count` spans whose fields are as wanted, and return all such."""
        wait_until(lambda: len(self.spans.where(**wanted)) >= count,
                   lambda: f"{count} spans {wanted}; got {self.spans.names()}")
        return self.spans.where(**wanted)

    def export(self, request, content_type):
        """Hand the Collector an encoded export request, which it must accept."""
        client = http.client.HTTPConnection(self.endpoint, timeout=TIMEOUT)
        with contextlib.closing(client):
            client.request("POST", "/v1/traces", request, {"Content-Type": content_type})
            response = client.getresponse()
            assert response.status == 200, response.read()
