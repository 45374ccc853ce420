"""pipetracectl restore."""

import contextlib
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess

import pytest
from harness import programs
from harness.daemon import make_config
from harness.payloads import pipeline
from harness.wait import TIMEOUT, wait_until

COUNT = "SELECT count(*) FROM pipelines"


@pytest.fixture
def backup(daemon, folder):
    """Holds one pipeline. The daemon has a second, and was killed with it in the log."""
    daemon.store(pipeline())
    assert daemon.ctl("backup", folder / "backup.db").returncode == 0
    daemon.store(pipeline())
    daemon.kill_all()
    assert (daemon.state_dir / "ledger.db-wal").stat().st_size > 0
    return folder / "backup.db"


def files(daemon):
    return {file.name: file.read_bytes() for file in daemon.state_dir.glob("ledger.db*")}


def query(file, sql):
    with contextlib.closing(sqlite3.connect(file)) as database:
        return database.execute(sql).fetchall()


@contextlib.contextmanager
def midway(daemon, backup):
    """A restore that has read the start of the backup. The function gives it the rest."""
    data = backup.read_bytes()
    with subprocess.Popen([programs.PIPETRACECTL, "-f", daemon.config_file, "restore",
                           "/dev/stdin"], stdin=subprocess.PIPE, bufsize=0) as restore:
        restore.stdin.write(data[:4096])
        wait_until((daemon.state_dir / "ledger.db.restoring").exists, "the copy to begin")
        yield restore, lambda: restore.communicate(data[4096:], TIMEOUT)


def test_it_replaces_the_database_and_keeps_the_former(daemon, backup):
    done = daemon.ctl("restore", backup)
    assert done.returncode == 0, done.stderr
    former, = daemon.state_dir.glob("ledger.db.replaced-*")
    assert set(files(daemon)) == {"ledger.db", former.name} and str(former) in done.stdout
    file, state = (daemon.state_dir / "ledger.db").stat(), daemon.state_dir.stat()
    assert (file.st_uid, file.st_gid, file.st_mode & 0o777) == (state.st_uid, state.st_gid, 0o600)
    assert daemon.start().rows(COUNT) == [(1,)]
    daemon.stop()
    assert daemon.ctl("restore", former).returncode == 0
    assert daemon.start().rows(COUNT) == [(2,)]


def test_it_fills_a_new_host(make_daemon, backup):
    other = make_daemon(make_config())
    assert other.ctl("restore", backup).returncode == 0
    other.start().store(pipeline())
    assert other.rows(COUNT) == [(2,)]


def test_it_replaces_a_damaged_database(daemon, backup):
    for name in ("ledger.db", "ledger.db-wal"):
        with (daemon.state_dir / name).open("r+b") as file:
            file.write(b"x" * 100)
    before = files(daemon)
    assert daemon.ctl("restore", backup).returncode == 0
    after = files(daemon)
    assert after.pop("ledger.db") == backup.read_bytes()
    assert sorted(after.values()) == sorted([before["ledger.db"], before["ledger.db-wal"]])
    assert daemon.start().rows(COUNT) == [(1,)]


def test_it_refuses_while_the_database_is_in_use(daemon, backup):
    done = daemon.start().ctl("restore", backup)
    assert done.returncode == 1 and "pipetraced is running" in done.stderr
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "ledger.db")) as reader:
        reader.execute(COUNT).fetchall()
        assert "another program has ledger.db open" in daemon.ctl("restore", backup).stderr
    assert daemon.start().rows(COUNT) == [(2,)]


def test_a_bad_file_changes_nothing(daemon, backup, folder):
    good, bad, before = backup.read_bytes(), folder / "bad.db", files(daemon)
    query(folder / "foreign.db", "CREATE TABLE t (x)")
    for data, cause in [
            (b"", "not a backup"), (b"text" * 2000, "not a backup"),
            ((folder / "foreign.db").read_bytes(), "not a backup"),
            (good[:len(good) // 2], "damaged"), (good[:-1], "damaged"),
            (good[:-8192] + b"\xff" * 8192, "damaged"),
            (good[:60] + bytes([0, 0, 0, 99]) + good[64:], "from a newer pipetrace")]:
        bad.write_bytes(data)
        done = daemon.ctl("restore", bad)
        assert done.returncode == 1 and cause in done.stderr, done
        assert files(daemon) == before
    for suffix in ("", "-wal"):
        shutil.copy(daemon.state_dir / f"ledger.db{suffix}", f"{bad}{suffix}")
    assert "is incomplete without" in daemon.ctl("restore", bad).stderr
    full = programs.run("prlimit", "--fsize=8192", programs.PIPETRACECTL, "-f", daemon.config_file,
                        "restore", backup)
    assert "File too large" in full.stderr and files(daemon) == before


def test_a_daemon_that_starts_midway_waits(daemon, backup):
    with midway(daemon, backup) as (restore, finish):
        daemon.launch()
        daemon.wait_for_log("waiting for the restore")
        assert "another restore is at work" in daemon.ctl("restore", backup).stderr
        assert daemon.running
        finish()
    assert restore.returncode == 0
    daemon.wait_for_log("(?s)waiting for the restore.*ready on")
    assert daemon.rows(COUNT) == [(1,)]


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_loses_nothing(daemon, backup, signum):
    with midway(daemon, backup) as (restore, _):
        os.kill(restore.pid, signum)
        restore.wait(TIMEOUT)
    assert ("ledger.db.restoring" in files(daemon)) == (signum == signal.SIGKILL)
    assert daemon.start().rows(COUNT) == [(2,)]
    daemon.stop()
    assert daemon.ctl("restore", backup).returncode == 0
    assert "ledger.db.restoring" not in files(daemon)


@pytest.mark.skipif(not shutil.which("strace") or programs.SANITIZED, reason="needs strace")
@pytest.mark.parametrize("calls", ["fsync,fdatasync", "/^unlink", "/^link", "/^rename"])
def test_a_kill_at_any_step_leaves_one_database_whole(daemon, backup, folder, calls):
    before = files(daemon)
    for step in itertools.count(1):
        for file in daemon.state_dir.glob("ledger.db*"):
            file.unlink()
        for name, data in before.items():
            (daemon.state_dir / name).write_bytes(data)
            os.chown(daemon.state_dir / name, daemon.state_dir.stat().st_uid, -1)
        done = programs.run("strace", "-o", folder / "trace", "-e",
                            f"inject={calls}:signal=KILL:when={step}", programs.PIPETRACECTL,
                            "-f", daemon.config_file, "restore", backup)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        database = daemon.state_dir / "ledger.db"
        assert query(database, "PRAGMA integrity_check") == [("ok",)]
        if query(database, COUNT) != [(2,)]:
            former, = daemon.state_dir.glob("ledger.db.replaced-*")
            assert (query(database, COUNT), query(former, COUNT)) == ([(1,)], [(2,)])
        if done.returncode == 0:
            break
    assert step > 1
