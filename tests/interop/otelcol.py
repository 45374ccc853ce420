"""A real OpenTelemetry Collector on loopback, read through its file exporter."""

import contextlib
import http.client
import json
from pathlib import Path

from harness import otlp
from harness.wait import TIMEOUT, wait_until
from servers import TOOLS, Server, reserve_port


def _whole_lines(path):
    """The lines written so far, less one that is still being written. They must be UTF-8."""
    data = path.read_bytes() if path.exists() else b""
    return [line.decode() for line in data.split(b"\n")[:-1]]


class Collector(Server):
    """Runs as a context, with its files in `folder`. It can stand in for a harness Sink.

    `settings` go to the receiver's `protocol`.
    """

    def __init__(self, folder, protocol="http", **settings):
        self._traces, self._metrics = Path(folder, "traces.jsonl"), Path(folder, "metrics.jsonl")
        self.endpoint = f"127.0.0.1:{(port := reserve_port())}"
        self.url = f"{'https' if 'tls' in settings else 'http'}://{self.endpoint}"
        config = Path(folder, "collector.yaml")
        config.write_text(json.dumps({
            "receivers": {"otlp": {"protocols": {
                protocol: {"endpoint": self.endpoint, **settings}}}},
            "exporters": {"file/traces": {"path": str(self._traces), "flush_interval": "10ms"},
                          "file/metrics": {"path": str(self._metrics), "flush_interval": "10ms"}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {signal: {"receivers": ["otlp"], "exporters": [f"file/{signal}"]}
                              for signal in ("traces", "metrics")}}}))
        super().__init__(folder, [TOOLS / "collector", "--config", config], port)

    @property
    def spans(self):
        """Every span that the Collector has written, in order."""
        return otlp.Spans(span for line in _whole_lines(self._traces)
                          for span in otlp.from_json(line))

    @property
    def metrics(self):
        """The latest of each metric that the Collector has written, by name."""
        return {metric["name"]: metric for line in _whole_lines(self._metrics)
                for resource in json.loads(line)["resourceMetrics"]
                for scope in resource["scopeMetrics"] for metric in scope["metrics"]}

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
