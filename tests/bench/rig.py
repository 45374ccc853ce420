"""What the benchmarks share: events, the load generator, the two subjects, and printing."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import certs, payloads, processes
from harness.daemon import PATH, SECRET, Daemon
from interop.servers import TOOLS, Server, reserve_port

PLACEHOLDER = "77777777"
TASKS = ["compile", "unit", "lint", "integration", "e2e", "package", "scan", "docs", "migrate"]


def _event(chance, jobs):
    builds, start = [], chance.randrange(10**6)
    for n in range(jobs):
        stage = n * 3 // jobs
        began = start + 600 * stage + chance.randrange(5, 90)
        builds.append(payloads.job(
            f"{TASKS[n % len(TASKS)]} {n}", "failed" if chance.random() < 0.03 else "success",
            began, began + chance.randrange(20, 500), round(chance.uniform(0.2, 5), 6),
            id=int(f"1{PLACEHOLDER}{n:04}"), stage=["build", "test", "deploy"][stage],
            created_at=payloads.stamp(start), duration=round(chance.uniform(20, 500), 6),
            runner={**payloads.RUNNER, "id": (runner := chance.randrange(1, 40)),
                    "description": f"docker-runner-{runner}"}))
        builds[-1]["user"]["avatar_url"] = (
            f"{payloads.INSTANCE}/uploads/-/system/user/avatar/7/avatar-{start:032x}.png")
    number = chance.randrange(20)
    return payloads.pipeline(
        builds, created=start, finished=start + 1800, id=int(f"2{PLACEHOLDER}"),
        sha=chance.randbytes(20).hex(),
        in_project=payloads.project(f"acme/app-{number}", number + 1))


@dataclass
class Run:
    seconds: float
    cpu: float
    count: int
    latencies: list

    @property
    def per_cpu_second(self):
        return self.count / self.cpu


@dataclass
class Subject:
    port: int
    pids: object  # a function
    daemon: Daemon | None = None

    def cpu(self):
        return sum(map(processes.cpu_seconds, self.pids()))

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
        self._spans_each = {}
        return self

    @contextlib.contextmanager
    def folder(self):
        with tempfile.TemporaryDirectory(prefix="pipetrace-", dir="/var/tmp") as name:
            os.chmod(name, 0o755)
            yield Path(name)

    def bodies(self, jobs):
        path = self.root / f"bodies-{jobs}"
        if not path.exists():
            chance = random.Random(jobs)
            path.write_text("".join(json.dumps(_event(chance, jobs), separators=",:") + "\n"
                                    for _ in range(max(10240 // jobs, 8))))
        return path

    def send(self, subject, count, jobs=20, connections=32, reconnect=False, rate=0):
        """Post distinct events, and wait until the sink has all their spans."""
        key, before = (bool(subject.daemon), jobs), subject.cpu()
        print(json.dumps({
            "Port": subject.port, "Path": PATH, "Secret": SECRET, "Authority": str(self.ca.cert),
            "Bodies": str(self.bodies(jobs)), "Count": count, "Connections": connections,
            "Reconnect": reconnect, "Rate": rate,
            "SpansEach": 2 * jobs + 1 if subject.daemon else self._spans_each.get(key, 0),
        }), file=self._load.stdin, flush=True)
        result = json.loads(self._load.stdout.readline())
        self._spans_each[key] = result["Spans"] // count
        return Run(result["Seconds"], subject.cpu() - before, count, result["Latencies"])

    @contextlib.contextmanager
    def pipetrace(self, exporters=None, **daemon_settings):
        """With its defaults: two workers, sandboxes, and a sync before each 200."""
        config = {
            "daemon": daemon_settings,
            "receivers": {"gitlab": {
                "endpoint": "127.0.0.1:0", "secret": SECRET, "tls": self.identity.config}},
            "exporters": {"otlp_http": {"endpoint": self.backend}, **(exporters or {})}}
        with self.folder() as folder, Daemon(folder, config, tls=self.ca.context()) as daemon:
            yield Subject(daemon.start().port, daemon.pids, daemon)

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
                yield Subject(port, lambda: [server.process.pid])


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
