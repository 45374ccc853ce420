"""The 200's promise under load and faults. PIPETRACE_FULL=1 runs these at full length."""

import concurrent.futures
import contextlib
import gzip
import json
import os
import random
import subprocess
import threading
import time

import pytest
from harness import processes, programs, wire
from harness.daemon import PATH, SECRET, make_config, read_reply
from harness.load import Load
from harness.payloads import encode, job, job_hook, pipeline, trace_id
from harness.sink import Answer
from harness.storage import Sampler, blind, count, exporters, orphans, wide
from harness.wait import wait_until

FULL = bool(os.environ.get("PIPETRACE_FULL"))


def assert_promise_kept(daemon, sink, load):
    daemon.wait_for_health(200)
    spans, by_id, per_trace = daemon.settle(sink), {}, {}
    for span in spans:
        assert by_id.setdefault(span.key, span) == span
        per_trace.setdefault(span.trace_id, set()).add(span.span_id)
    assert load.acknowledged
    assert [trace for trace in load.acknowledged if len(per_trace.get(trace, ())) != 7] == []
    print(f"{len(load.acknowledged)} events acknowledged, {len(load.failures)} not; "
          f"{len(spans) - len(by_id)} spans sent again")


def test_kill_9_at_random_moments(start_daemon, sink, server_cert):
    dice = random.Random(20261225)
    daemon = start_daemon(sink, receiver={"tls": server_cert.config}, daemon={"workers": 2})
    victims = ["worker", "ledger", "exporter", "signer", "master", "all"]
    with Load(daemon, pause=0.004) as load:
        for turn in range(200 if FULL else 12):
            load.advance(dice.randint(1, 8))
            time.sleep(dice.random() / 100)
            victim = victims[turn % len(victims)]
            if victim == "master":
                daemon.kill(daemon.master.pid)
                wait_until(lambda: not daemon.pids(), "the orphans to end")
            if victim in ("master", "all"):
                daemon.kill_all()
                daemon.start()
            else:
                daemon.kill(dice.choice(wait_until(lambda: daemon.pids(victim), victim)))
        load.advance(10)
    assert_promise_kept(daemon, sink, load)


def crash(daemon, turn):
    """Kill the ledger, or on odd turns everything."""
    if turn % 2:
        daemon.kill_all()
        daemon.start()
    else:
        daemon.kill(wait_until(lambda: daemon.pids("ledger"), "a ledger")[0])


@pytest.mark.parametrize("kind", ["room", "retention", "shedding"])
def test_kill_9_while_things_are_given_up(start_daemon, sink, make_sink, kind):
    dice, dead = random.Random(kind), make_sink()
    dead.stop()
    optional = {"dead": (dead, {"max_size": "64KiB", "on_full": "drop_oldest"})}
    storage = {"max_size": "4MiB", **({"retention": "1s"} if kind == "retention" else {})}
    daemon = start_daemon(daemon={"storage": storage}, **exporters(
        live=(sink, None), **(optional if kind == "shedding" else {})))
    running = pipeline([])
    daemon.store(job_hook(job("waits"), running))
    blind(sink)
    for _ in range(75 if kind == "room" else 4):  # each takes more than one step to delete
        daemon.store(wide(200))
        wait_until(lambda: count(daemon, "spool") < 2, "delivery")
    del sink.record
    with Sampler(daemon) as folder, Load(daemon, pause=0.004) as load:
        for turn in range(40 if FULL else 2):
            load.advance(dice.randint(15, 40))
            crash(daemon, turn)
        load.advance(10)
    assert folder.peak <= 4 << 20
    wait_until(lambda: not orphans(daemon), "half-deleted pipelines to go")
    wait_until({"room": lambda: "oldest history is deleted" in daemon.log,
                "retention": lambda: count(daemon, "pipelines") == 1,
                "shedding": lambda: daemon.exporter(1)["dropped_spans"]}[kind], "the clean-up")
    daemon.store(running)
    assert_promise_kept(daemon, sink, load)
    assert "waits" in sink.spans.where(trace_id=trace_id(running)).names()


@pytest.mark.parametrize("command", ["requeue", "discard"])
def test_kill_9_while_a_removed_backlog_is_cleared(start_daemon, sink, make_sink, command):
    """The crashes hit the retiring of the queue, then the command, then the vacuum."""
    dead, turns = make_sink(), 6 if FULL else 2
    dead.stop()
    limit = {"storage": {"max_size": "32MiB" if FULL else "8MiB"}}
    daemon = start_daemon(daemon=limit, **exporters(live=(sink, None), dead=(dead, None)))
    blind(sink)
    with Load(daemon, threads=6) as old:
        for _ in range(8 if FULL else 1):
            old.advance(300)
    wait_until(lambda: daemon.exporter()["backlog_records"] == 0, "delivery")
    del sink.record
    daemon.kill_all()
    daemon.configure(make_config(daemon=limit, **exporters(live=(sink, None))))
    daemon.start()
    for turn in range(turns):
        crash(daemon, turn + 1)
    assert len(json.loads(daemon.ctl("aside", "--json").stdout)) == len(old.acknowledged)
    arguments = [command, "--all", *(["--to", "otlp_http/live"] if command == "requeue" else [])]
    file = daemon.state_dir / "ledger.db"
    full = file.stat().st_size
    with Load(daemon, threads=1, pause=0.02) as load, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        for turn in range(turns):
            before, running = count(daemon, "aside"), pool.submit(daemon.ctl, *arguments)
            wait_until(lambda: running.done() or count(daemon, "aside") < before, command)
            crash(daemon, turn)
            running.result()
            load.advance(1)
        assert daemon.ctl(*arguments).returncode == 0 and daemon.status()["aside_records"] == 0
        for turn in range(turns):
            crash(daemon, turn)  # a new ledger begins with a vacuum
            load.advance(1)
    if command == "requeue":
        load.acknowledged += old.acknowledged
    wait_until(lambda: daemon.exporter()["backlog_records"] == 0, "the backlog to drain", 120)
    assert_promise_kept(daemon, sink, load)
    wait_until(lambda: file.stat().st_size < full / 2, "the space to come back")
    wait_until(lambda: count(daemon, "spool") == 0, "the spool to empty")
    assert daemon.rows("PRAGMA integrity_check") == [("ok",)]


def test_backend_that_fails_in_every_way(start_daemon, sink):
    dice, slow = random.Random(4), threading.Event()
    daemon = start_daemon(sink, exporter={"timeout": "1s"})
    faults = [Answer(status) for status in (None, 400, 401, 403, 404, 413, 429, 500, 502, 503, 504)]
    with Load(daemon, pause=0.01) as load:
        for _ in range(8 if FULL else 1):
            for fault in dice.sample([*faults, Answer(hold=slow)], len(faults) + 1):
                sink.script(fault)
                sink.wait_for_requests(len(sink.requests) + 2)
            sink.stop()
            load.advance(20)
            sink.start()
    slow.set()
    wait_until(lambda: daemon.exporter()["backlog_records"] == 0, "the backlog to drain", 120)
    assert daemon.ctl("requeue", "--all").returncode == 0 and not load.failures
    assert_promise_kept(daemon, sink, load)


@contextlib.contextmanager
def failing(daemon, calls, error):
    """The ledger's calls of these names fail while this lasts."""
    with subprocess.Popen(["strace", "-o", "/dev/null", f"-p{daemon.pids('ledger')[0]}",
                           "-e", f"trace={calls}", "-e", f"inject={calls}:error={error}"],
                          stderr=subprocess.PIPE) as tracer:
        try:
            assert b"attached" in tracer.stderr.readline()
            yield
        finally:
            tracer.terminate()


@pytest.mark.root
@pytest.mark.parametrize("calls, error, cause", [
    ("fsync,fdatasync", "EIO", "I/O error"), ("pwrite64", "ENOSPC", "disk is full")])
def test_failing_disk(make_daemon, sink, calls, error, cause):
    # strace injects an error by turning the call into number -1, for which seccomp would kill.
    daemon = make_daemon(make_config(sink, daemon={"allow_unconfined": True}), command=[
        programs.PROBE, "--without", "seccomp", programs.PIPETRACED]).start()
    with Load(daemon, pause=0.004) as load:
        for turn in range(10 if FULL else 2):
            load.advance(20)
            with failing(daemon, calls, error):
                daemon.wait_for_health(503)
                reply = daemon.post(pipeline())
                assert reply.status == 503 and cause in reply.text
            daemon.wait_for_health(200)
            if turn % 2:
                daemon.kill(daemon.pids("ledger")[0])
        load.advance(20)
    assert_promise_kept(daemon, sink, load)


@pytest.mark.root
def test_file_system_that_fills_up(make_daemon, sink):
    daemon = make_daemon(make_config(sink))
    daemon.state_dir.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "none",
                       daemon.state_dir]).returncode != 0:
        pytest.skip("may not mount a file system")
    try:
        with Load(daemon.start(), pause=0.002) as load:
            sink.stop()
            daemon.wait_for_health(503, 180)
            assert "free" in daemon.status()["trouble"]
            sink.start()
            daemon.wait_for_health(200)
            with contextlib.suppress(OSError):
                (daemon.state_dir / "other").write_bytes(bytes(8 << 20))
            daemon.wait_for_health(503)
            (daemon.state_dir / "other").unlink()
            load.advance(20)
        assert_promise_kept(daemon, sink, load)
    finally:
        daemon.close()
        subprocess.run(["umount", daemon.state_dir], check=True)


def test_backlog_drains_with_flat_memory_and_the_disk_comes_back(start_daemon, sink):
    total = 100_000 if FULL else 4_000
    daemon = start_daemon(sink)
    sink.stop()
    template = encode(pipeline([job(id=1)], id=999_999_999))
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(daemon.connect()) for _ in range(40)]
        for first in range(100_000_000, 100_000_000 + total, len(links)):
            for n, link in enumerate(links):
                link.sendall(f"POST {PATH} HTTP/1.1\r\nX-Gitlab-Token: {SECRET}\r\nContent-Length: "
                             f"{len(template)}\r\n\r\n".encode()
                             + template.replace(b"999999999", b"%d" % (first + n)))
            assert all(read_reply(link).status == 200 for link in links)
    database, backlog = daemon.state_dir / "ledger.db", daemon.exporter()["backlog_bytes"]
    full, samples, arrived = daemon.status()["database_bytes"], [], []
    pids = daemon.pids("ledger") + daemon.pids("exporter")

    def record(path, headers, raw):  # decoding every span would take longer than sending it
        arrived.append(sum(1 for _ in wire.fields(gzip.decompress(raw))))
        samples.append(sum(int(processes.Process(pid, 0, "").status("RssAnon")[0]) for pid in pids))
        return Answer()
    sink.record = record
    sink.start()
    wait_until(lambda: sum(arrived) >= total, "the backlog to drain", 300)
    wait_until(lambda: database.stat().st_size < full - 0.8 * backlog, "the space to come back", 90)
    print(f"{backlog} bytes of backlog; KiB of memory {samples[2]} to {max(samples)}; "
          f"file {full} to {database.stat().st_size}")
    assert sum(arrived) == total
    assert programs.SANITIZED or max(samples) < samples[2] + 4096
