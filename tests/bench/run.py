"""usage: run.py [PART...]. Each ratio's two sides are measured in turns, in several rounds."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench import history, traffic
from bench.rig import Rig, p99, show
from harness import joblogs, metrics, payloads, programs

ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))
EVENTS = 6000
MIXES = int(os.environ.get("BENCH_MIXES", 150))


def in_turns(*sides, rounds=ROUNDS):
    """Call each function once a round, in changing order. Returns a list of results for each."""
    results = [[] for _ in sides]
    for round in range(rounds):
        for index in range(len(sides))[::-1 if round % 2 else 1]:
            results[index].append(sides[index]())
    return results


def real_mix(rig):
    """One delivery at a time, so that no two share a sync or a wake-up."""
    def cost(start, posted):
        def measure():
            with start() as subject:
                options = {"posted": posted, "connections": 1}
                rig.send(subject, 10, **options)
                run = rig.send(subject, MIXES, **options)
                pss = subject.pss_mib()
                shaking = rig.send(subject, MIXES // 5, reconnect=True, **options)
                with subject.counting_syncs() as syncs:
                    rig.send(subject, 10, **options)
                return {"CPU ms": 1000 / run.per_cpu_second,
                        "handshakes": 1000 / shaking.per_cpu_second,
                        "KB": run.written / run.count / 1000, "syncs": syncs[0] / 10,
                        "p99 ms": 1000 * p99(run.latencies), "PSS MiB": pss}
        return measure

    gitlab, actions = traffic.gitlab(), traffic.github_actions()
    few = gitlab.only("Pipeline Hook")
    sides = {"GitLab": (rig.pipetrace, gitlab), "GitLab, last release": (rig.released, gitlab),
             "Pipeline Hooks only": (rig.pipetrace, few),
             "Pipeline Hooks only, Collector": (rig.peer, few),
             "GitHub": (lambda: rig.pipetrace(system="github"), actions)}
    print(f"For each pipeline of the {'recorded' if traffic.RECORDED else 'made-up'} mix: "
          f"{len(gitlab.pipelines[0])} GitLab hooks, of which {len(few.pipelines[0])} are Pipeline "
          f"Hooks, or {len(actions.pipelines[0])} of GitHub's.\n"
          "The second column is the CPU with a TLS handshake for each hook.")
    results = [{name: [each[name] for each in rounds] for name in rounds[0]}
               for rounds in in_turns(*(cost(*side) for side in sides.values()))]
    print(" " * 34, *(f"{name:>10}" for name in results[0]))
    for side, columns in zip(sides, results):
        print(f"  {side:<32}", *(f"{median(column):10.2f}" for column in columns.values()))
    ours, released, ours_few, peer_few, _ = results
    cpu = [("CPU", "CPU ms", "ms"), ("CPU with handshakes", "handshakes", "ms")]
    for measure, name, unit in *cpu, ("p99", "p99 ms", "ms"), ("PSS", "PSS MiB", "MiB"):
        show(f"The real mix: {measure} / last release", ours[name], released[name], unit, most=1)
    for measure, name, unit in cpu:
        show(f"Pipeline Hooks only: {measure} / Collector", ours_few[name], peer_few[name], unit)


def throughput(rig):
    def rates(start, count=EVENTS, handshakes=False):
        def measure():
            with start() as subject:
                rig.send(subject, 500)
                return (rig.send(subject, count).per_cpu_second, handshakes
                        and rig.send(subject, count // 6, reconnect=True).per_cpu_second)
        return measure

    (ours, ours_shaking), (peer, peer_shaking), (released, _), (counting, _), (durable, _) = (
        zip(*side) for side in in_turns(
            rates(rig.pipetrace, handshakes=True), rates(rig.peer, handshakes=True),
            rates(rig.released), rates(lambda: rig.pipetrace(metrics.EXPORTER)),
            rates(lambda: rig.peer(on_disk=True), EVENTS // 3)))
    show("Finished pipelines per CPU-second / Collector", ours, peer, "", least=2.5)
    show("The same / Collector with file_storage and fsync", ours, durable, "")
    show("The same / last release", ours, released, "")
    show("The same with metrics on / Collector", counting, peer, "")
    show("The same, a TLS handshake each / Collector", ours_shaking, peer_shaking, "")


def memory(rig):
    def pss(start):
        def measure():
            with start() as subject, ThreadPoolExecutor() as pool:
                time.sleep(2)
                idle, loaded = subject.pss_mib(), []
                sending = pool.submit(rig.send, subject, EVENTS)
                while not sending.done():
                    loaded.append(subject.pss_mib())
                    time.sleep(0.1)
                sending.result()
                time.sleep(5)
                return idle, max(loaded), subject.pss_mib()
        return measure

    ours, released, peer = (list(zip(*side)) for side in in_turns(
        pss(rig.pipetrace), pss(rig.released), pss(rig.peer), rounds=1))
    for n, when in enumerate(["idle, before any event", "at its peak", "5 s after load"]):
        show(f"PSS {when} / last release", ours[n], released[n], "MiB")
        show("The same / Collector", ours[n], peer[n], "MiB")


def latency(rig):
    rate, count = 200, 600

    def bare_sync():
        times = []
        with rig.folder() as folder, open(folder / "log", "wb", buffering=0) as log:
            for _ in range(count):
                began = time.perf_counter()
                log.write(bytes(16384))
                os.fdatasync(log.fileno())
                times.append(time.perf_counter() - began)
                time.sleep(max(1 / rate - times[-1], 0))
        return 1000 * p99(times)

    with rig.pipetrace() as subject:
        rig.send(subject, 1000)
        show("p99 to the 200 at 200 a second / fdatasync's p99", *in_turns(
            lambda: 1000 * p99(rig.send(subject, count, rate=rate, connections=8).latencies),
            bare_sync), "ms")


def _micros_each(rig, subject, count, **options):
    return 1e6 / rig.send(subject, count, **options).per_cpu_second


def pipeline_size(rig):
    def cost(jobs):
        options = {"posted": traffic.finished(jobs), "connections": 4}
        rig.send(subject, 8, **options)
        return lambda: _micros_each(rig, subject, 40_000 // jobs, **options) / 1000

    with rig.pipetrace() as subject:
        show("CPU per event, 2,000 jobs / 200 jobs",
             *in_turns(cost(2000), cost(200)), "ms")


def late_job_hooks(rig):
    def cost(size):
        def measure():
            with rig.pipetrace() as subject, ThreadPoolExecutor(8) as pool:
                subject.daemon.tls = rig.ca.context()
                hook = payloads.pipeline([payloads.job(f"job {n}") for n in range(size)])
                subject.daemon.store(hook)
                late = [payloads.job_hook(payloads.job(f"late {n}"), hook) for n in range(200)]
                subject.daemon.store(late.pop())
                time.sleep(1)
                before = subject.cpu()
                list(pool.map(subject.daemon.store, late))
                return 1000 * (subject.cpu() - before) / len(late)
        return measure

    show("CPU per Job Hook after a stop, 2,000 jobs / 20 jobs",
         *in_turns(cost(2000), cost(20)), "ms")


def _timed(*command, **options):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - began


def large_ledger(rig):
    def on_empty():
        with rig.pipetrace() as empty:
            rig.send(empty, 500)
            return _micros_each(rig, empty, EVENTS // 3)

    with rig.pipetrace() as full:
        attempts = 20 * rig.send(full, 25_000).count
        show(f"CPU per event, {attempts:,} attempts in the ledger / none",
             *in_turns(lambda: _micros_each(rig, full, EVENTS // 3), on_empty), "us")


def job_log(rig):
    log = joblogs.Log()
    with log.section("step_script"):
        log.command("make")
        for n in range(2000):
            log.say(f"[{n:4}/2000] Building C object src/module_{n % 97}/file_{n}.c.o", takes=0.01)
    path, block = rig.root / "job.log", bytes(log)
    path.write_bytes(block * (10**8 // len(block)))
    pattern = re.compile(rb"section_(start|end):(\d+):([\w.-]+)|\$ (\S+)|Checking cache for (\S+)"
                         rb"|#\d+ (CACHED|DONE)")

    def plain_python():
        began = time.perf_counter()
        with path.open("rb") as lines:
            assert sum(1 for line in lines if pattern.search(line)) > 0
        return time.perf_counter() - began

    def parser():
        with path.open("rb") as stream:
            return _timed("/usr/bin/time", "-f", "%M", "-o", rig.root / "peak",
                          programs.BUILD / "helpers/joblog", "65536", str(payloads.nanos(0)),
                          str(payloads.nanos(100)), stdin=stream)

    show("A Python line and regex loop / the parser, 100 MB of log",
         *in_turns(plain_python, parser), "s")
    print(f"  The parser's peak RSS: {int((rig.root / 'peak').read_text()) / 1024:.1f} MiB")


def reports(rig):
    history.main(rig, in_turns)


PARTS = {part.__name__: part
         for part in (real_mix, throughput, memory, latency, pipeline_size, late_job_hooks,
                      large_ledger, reports, job_log)}

if __name__ == "__main__":
    with Rig() as shared:
        print(f"{os.cpu_count()} cores; medians of {ROUNDS} rounds, with the ratio's range",
              flush=True)
        for name in sys.argv[1:] or PARTS:
            PARTS[name](shared)
