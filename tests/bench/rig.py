"""What the benchmarks share: the load generator, the subjects, and printing."""

import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import traffic
from harness import certs, processes, programs
from harness.daemon import PATH, SECRET, Daemon
from interop.servers import TOOLS, Server, reserve_port

RELEASED = programs.BUILD / "released/5c6377e/build/bin/pipetraced"


@dataclass
class Run:
    seconds: float
    cpu: float
    written: int
    count: int
    latencies: list

    @property
    def per_cpu_second(self):
        return self.count / self.cpu


@dataclass
class Subject:
    name: str
    port: int
    pids: object  # a function
    daemon: Daemon | None = None

    def cpu(self):
        """With that of the processes that have ended."""
        return sum(processes.cpu_seconds(pid) + processes.children_cpu_seconds(pid)
                   for pid in self.pids())

    def written(self):
        return sum(map(processes.bytes_written, self.pids()))

    @contextlib.contextmanager
    def counting_syncs(self):
        """Gives a list that has the count afterwards. It slows the subject: time nothing here."""
        pids, count = self.pids(), []
        with tempfile.NamedTemporaryFile("r") as trace, subprocess.Popen(
                ["strace", "-f", "-e", "trace=fsync,fdatasync", "-o", trace.name,
                 *(f"-p{pid}" for pid in pids)], stderr=subprocess.PIPE, text=True) as tracer:
            for _ in pids:
                line = tracer.stderr.readline()
                assert "attached" in line, line
            yield count
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()
            count.append(len(re.findall(r"sync\(", trace.read())))

    def pss_mib(self):
        return sum(map(processes.pss_kib, self.pids())) / 1024


class Rig(contextlib.ExitStack):
    """State lies under /var/tmp, since /tmp may be memory, where a sync costs nothing."""

    def __enter__(self):
        super().__enter__()
        self.root = self.enter_context(self.folder())
        self.ca = certs.Authority(self.root)
        self.identity = self.ca.server()
        self._load = self.enter_context(subprocess.Popen(
            [TOOLS / "load"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.callback(self._load.stdin.close)
        self.backend = f"http://127.0.0.1:{json.loads(self._load.stdout.readline())}"
        self._spans_each, self._files = {}, {}
        return self

    @contextlib.contextmanager
    def folder(self):
        with tempfile.TemporaryDirectory(prefix="pipetrace-", dir="/var/tmp") as name:
            os.chmod(name, 0o755)
            yield Path(name)

    def send(self, subject, count, posted=None, connections=32, reconnect=False, rate=0):
        """Post distinct pipelines, and wait until the sink has all their spans."""
        posted = posted or traffic.finished()
        if posted not in self._files:
            self._files[posted] = self.root / f"pipelines-{len(self._files)}"
            self._files[posted].write_text(posted.encode())
        key, cpu, written = (subject.name, posted), subject.cpu(), subject.written()
        print(json.dumps({
            "Port": subject.port, "System": posted.system, "Path": PATH, "Secret": SECRET,
            "Authority": str(self.ca.cert), "Pipelines": str(self._files[posted]), "Count": count,
            "Connections": connections, "Reconnect": reconnect, "Rate": rate,
            "SpansEach": self._spans_each.get(key, 0),
        }), file=self._load.stdin, flush=True)
        result = json.loads(self._load.stdout.readline())
        self._spans_each.setdefault(key, result["Spans"] // count)
        return Run(result["Seconds"], subject.cpu() - cpu, subject.written() - written, count,
                   result["Latencies"])

    @contextlib.contextmanager
    def pipetrace(self, exporters=None, system="gitlab", name="ours", **daemon_settings):
        """With its defaults: two workers, sandboxes, and a sync before each 200."""
        config = {
            "daemon": daemon_settings,
            "receivers": {system: {"endpoint": "127.0.0.1:0", "secret": SECRET,
                                   "tls": self.identity.config, "traces": {"url_path": PATH}}},
            "exporters": {"otlp_http": {"endpoint": self.backend}, **(exporters or {})}}
        with self.folder() as folder, Daemon(
                folder, config, tls=self.ca.context(),
                command=[RELEASED] if name == "released" else None) as daemon:
            yield Subject(name, daemon.start().port, daemon.pids, daemon)

    def released(self):
        return self.pipetrace(name="released")

    @contextlib.contextmanager
    def peer(self, on_disk=False):
        port = reserve_port()
        with self.folder() as folder:
            (folder / "peer.yaml").write_text(json.dumps({
                "receivers": {"gitlab": {"webhook": {
                    "endpoint": f"127.0.0.1:{port}", "path": PATH, "secret": SECRET,
                    "tls": self.identity.config, "read_timeout": "10s", "write_timeout": "10s"}}},
                "processors": {"batch": {}},
                "exporters": {"otlp_http": {
                    "endpoint": self.backend, "compression": "gzip",
                    "sending_queue": {"storage": "file_storage"} if on_disk else {}}},
                "extensions": {"file_storage": {"directory": str(folder), "fsync": True}},
                "service": {
                    "extensions": ["file_storage"] if on_disk else [],
                    "telemetry": {"metrics": {"level": "none"}},
                    "pipelines": {"traces": {"receivers": ["gitlab"], "processors": ["batch"],
                                             "exporters": ["otlp_http"]}}}}))
            with Server(folder, [TOOLS / "peer", "--config", folder / "peer.yaml"], port) as server:
                yield Subject("peer", port, lambda: [server.process.pid])


def p99(values):
    return statistics.quantiles(values, n=100)[-1]


def show(measure, tops, bottoms, unit, least=None, most=None):
    """One line: the medians, and the median and range of the rounds' ratios."""
    ratios = [top / bottom for top, bottom in zip(tops, bottoms)]
    ratio = statistics.median(ratios)
    verdict = "" if least is most is None else (
        f"target {'>=' if least else '<='} {least or most}: "
        + ("met" if (ratio >= least if least else ratio <= most) else "MISSED"))
    print(f"{measure:<58}{statistics.median(tops):>8.4g} /{statistics.median(bottoms):>7.4g} "
          f"{unit:<5}= {ratio:5.2f} ({min(ratios):.2f} to {max(ratios):.2f})  {verdict}",
          flush=True)
