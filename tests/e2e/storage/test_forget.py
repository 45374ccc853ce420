"""Nothing of a forgotten project is left in the database's files, in a backup, or in a notice."""

import contextlib
import json
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import metrics, web
from harness.chat import Webhook
from harness.daemon import JOB_TOKEN
from harness.payloads import job, job_url, pipeline, project
from harness.sink import Answer
from harness.wait import wait_until

MARK = "zq7hush"
SECRET = project(f"acme/{MARK}", 77)


def work(daemon, rounds=20):
    """The two projects' rows share pages, and their spans fill pages of their own."""
    for _ in range(rounds):
        daemon.store(pipeline([job(f"{MARK} {n}") for n in range(30)], in_project=SECRET,
                              ref=f"{MARK}-branch"))
        daemon.store(pipeline([job(f"kept {n}") for n in range(30)]))


def forget(daemon, path=f"acme/{MARK}"):
    done = daemon.ctl("forget", "--yes", path)
    assert done.returncode == 0, done.stderr


def traces_in(*files):
    return {path.name: count for path in files if (count := path.read_bytes().count(MARK.encode()))}


def traces(daemon):
    return traces_in(*daemon.state_dir.glob("ledger.db*"))


def drained(daemon):
    wait_until(lambda: daemon.rows("SELECT count(*) FROM spool") == [(0,)], "an empty spool")


@contextlib.contextmanager
def opened(daemon):
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "ledger.db")) as database:
        yield database


def test_its_names_leave_the_files_and_later_backups(start_daemon, sink, folder):
    daemon = start_daemon(sink, receiver={"jobs": {"token": JOB_TOKEN}}, exporters=metrics.EXPORTER)
    daemon.store(pipeline(in_project=project(f"acme/once-{MARK}", 77), finished=50))
    work(daemon)
    running = job(MARK, "running", finished=None)
    daemon.post(pipeline([running], "running", finished=None, in_project=SECRET))
    for build in running, job("unheard of"):
        assert daemon.push(job_url(build).replace("acme/shop", f"acme/{MARK}"),
                           f'step_duration_ms{{step="{MARK}"}} 3\n').status == 200
    drained(daemon)
    kept = daemon.rows("SELECT * FROM attempts WHERE name LIKE 'kept%'")
    assert traces(daemon)
    forget(daemon)
    assert traces(daemon) == {}
    daemon.store(pipeline())
    assert daemon.ctl("backup", folder / "copy.db").returncode == 0
    assert traces_in(folder / "copy.db") == traces(daemon) == {}
    assert daemon.rows("PRAGMA integrity_check") == [("ok",)]
    assert daemon.rows("SELECT * FROM attempts WHERE name LIKE 'kept%'") == kept


def test_an_unfinished_backfill_of_it_goes(daemon):
    work(daemon, 1)
    drained(daemon)
    with opened(daemon) as database, database:
        for scope in f"acme/{MARK}", "acme/shop":
            database.execute("INSERT INTO backfills (subject, since, touched) VALUES (?, 0, ?)",
                             [f"0 0 gitlab.example.com {scope}", int(time.time() * 1000)])
    forget(daemon)
    assert traces(daemon) == {}
    assert daemon.rows("SELECT subject FROM backfills") == [("0 0 gitlab.example.com acme/shop",)]


def test_the_pages_no_longer_name_it(start_daemon, sink):
    daemon = start_daemon(sink, web=web.WEB)
    daemon.store(pipeline())
    daemon.store(pipeline(in_project=SECRET))
    assert MARK in web.get(daemon, "/?since=2020-01-01").text
    forget(daemon)
    page = web.get(daemon, "/?since=2020-01-01").text
    assert "acme/shop" in page and MARK not in page


def test_spans_that_wait_are_sent_and_then_leave_no_trace(daemon, sink):
    sink.stop()
    work(daemon, 3)
    forget(daemon)
    daemon.restart()
    sink.start()
    sink.wait_for(3, name=f"{MARK} 0")
    wait_until(lambda: not traces(daemon), lambda: f"no trace: {traces(daemon)}")


def test_events_are_stored_while_a_reader_delays_it_and_a_crash_does_not_end_it(daemon):
    work(daemon, 3)
    drained(daemon)
    with ThreadPoolExecutor() as pool:
        with opened(daemon) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM attempts").fetchall()
            command = pool.submit(daemon.ctl, "forget", "--yes", f"acme/{MARK}")
            wait_until(lambda: len(daemon.rows("SELECT 1 FROM projects")) == 1, "the deletion")
            daemon.store(pipeline())
            assert traces(daemon) and not command.done()
            daemon.kill(*daemon.pids("ledger"))
        assert command.result().returncode == 0
    assert traces(daemon) == {}


@pytest.mark.parametrize("seed", range(2))
def test_rows_of_every_size_outlast_it_while_events_arrive(daemon, seed):
    """Memos have an index, and both its cells and the table's overflow at some size."""
    chance, busy = random.Random(seed), threading.Event()
    work(daemon, 1)
    drained(daemon)
    daemon.stop()
    with opened(daemon) as database:
        database.execute("PRAGMA secure_delete = OFF")
        for number in range(4000):
            text = chance.choice([MARK, "k"])
            key, body = ((text * size)[:size] for size in (
                int(2 ** chance.uniform(3, 13)), int(2 ** chance.uniform(3, 15))))
            database.execute("INSERT INTO memos VALUES (?, -1, ?)", [f"{number} {key}", body])
            if number % 1000 == 999:
                database.execute("DELETE FROM memos WHERE instr(key, ?)", [MARK])
        database.commit()
    kept = daemon.start().rows("SELECT * FROM memos ORDER BY key")

    def send():
        while not busy.is_set():
            daemon.store(pipeline([job(f"kept {n}") for n in range(20)]))

    with ThreadPoolExecutor() as pool:
        sender = pool.submit(send)
        try:
            forget(daemon)
        finally:
            busy.set()
        sender.result()
    assert traces(daemon) == {}
    daemon.restart()
    assert daemon.rows("PRAGMA integrity_check") == [("ok",)]
    assert daemon.rows("SELECT * FROM memos ORDER BY key") == kept and len(kept) > 1000


def test_notices_from_before_an_upgrade_go_by_their_text(start_daemon, sink, make_sink):
    hook = make_sink(Webhook)
    hook.default = Answer(503)
    daemon = start_daemon(sink, notify={"webhook": hook.config(events=["digest"])})
    work(daemon, 1)
    daemon.stop()
    repos = [f"acme/{MARK}", "acme/shop", f"acme/{MARK}-2", f"acme/{MARK}"]
    with opened(daemon) as database, database:
        for number, repo in enumerate(repos, 1):
            body = json.dumps({"id": f"{number}", "event": "finding", "finding": {"repo": repo}})
            database.execute("INSERT INTO spool SELECT done + ?, id, ?, 1, ? FROM queues "
                             "WHERE signal = 2", [number, int(time.time() * 1000), body.encode()])
    daemon.start()
    hook.wait_for_requests(1)
    forget(daemon)
    hook.wait_for_requests(len(hook.requests) + 2)
    hook.default = Answer(200)
    wait_until(lambda: daemon.status()["destinations"][0]["backlog_notices"] == 0, "delivery")
    assert [each["id"] for each in hook.notices()] == ["2", "3"]
    assert daemon.status()["destinations"][0]["dropped_notices"] == 2
