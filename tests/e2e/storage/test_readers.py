"""Those who read the database beside the ledger: the analyst, backups and strangers."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import signal
import sqlite3
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import programs, records
from harness.daemon import make_config
from harness.load import Load
from harness.payloads import pipeline
from harness.wait import TIMEOUT, wait_until

EVER = ["--since", "2020-01-01"]
SMALL = {"storage": {"max_size": "16MiB"}}
LOG_LIMIT = 2 << 20  # an eighth of that
READ_LOCKS = 123  # the first of five bytes of ledger.db-shm


@pytest.fixture
def small(start_daemon, sink):
    return start_daemon(sink, daemon=SMALL)


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


def connect(path):
    return contextlib.closing(sqlite3.connect(path, timeout=TIMEOUT, isolation_level=None))


def log_size(daemon):
    return (daemon.state_dir / "ledger.db-wal").stat().st_size


def reads(daemon, pid):
    """Whether the process has a read transaction open.

    A lock names only one of its holders, so this is false for a moment while another shares it.
    """
    with open(daemon.state_dir / "ledger.db-shm", "rb") as index:
        return any(pid == struct.unpack("hhqqi", fcntl.fcntl(index, fcntl.F_GETLK, struct.pack(
            "hhqqi", fcntl.F_WRLCK, 0, READ_LOCKS + n, 1, 0)))[4] for n in range(5))


def make_reports_endless(daemon):
    """Puts a view that counts without end in the place of a table. Gives a way to undo that."""
    daemon.store(pipeline())
    with connect(daemon.state_dir / "ledger.db") as db:
        records.unpack(db)
        rest = ", 0" * (len(db.execute("PRAGMA table_info(steps)").fetchall()) - 1)
        db.executescript(f"""
            PRAGMA legacy_alter_table = ON; BEGIN IMMEDIATE;
            ALTER TABLE steps RENAME TO kept;
            CREATE VIEW steps AS SELECT * FROM kept UNION ALL SELECT (
                WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
                SELECT max(i) FROM n){rest}; COMMIT""")

    def undo():
        with connect(daemon.state_dir / "ledger.db") as db:
            db.executescript("PRAGMA legacy_alter_table = ON; BEGIN IMMEDIATE; DROP VIEW steps;"
                             "ALTER TABLE kept RENAME TO steps; COMMIT")
    return undo


def reading_analyst(daemon, other_than=None):
    return wait_until(lambda: next((pid for pid in daemon.pids("analyst")
                                    if pid != other_than and reads(daemon, pid)), None),
                      "the report to begin")


@contextlib.contextmanager
def command(daemon, *args, through=()):
    # A shell starts its background jobs with SIGINT ignored.
    through = ["env", "--default-signal=INT", *through]
    with subprocess.Popen([*through, programs.PIPETRACECTL, "-f", daemon.config_file, *args],
                          env=programs.environment(), text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def stalled_backup(daemon, folder):
    """A backup into folder/out, and its child, which has stopped in the middle of its read."""
    (folder / "out").mkdir()
    trace = folder / "trace"
    trace.touch()
    stop = ["strace", "-Df", "-o", trace, "-e", "trace=pwrite64",
            "-e", "inject=pwrite64:signal=STOP:when=1"]
    with command(daemon, "backup", folder / "out/copy.db", through=stop) as backup:
        copier = int(wait_until(lambda: re.search(r"(\d+) +--- stopped by", trace.read_text()),
                                "the backup to stall")[1])
        wait_until(lambda: reads(daemon, copier), "its read to show")
        yield backup, copier


def pipelines_in(copy):
    with connect(copy) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return db.execute("SELECT count(*) FROM pipelines").fetchone()[0]


def press(daemon, until):
    """Posts at full speed until a condition holds, and on. Gives the log's greatest size."""
    sizes = []
    with Load(daemon, jobs=10) as load:
        wait_until(lambda: sizes.append(log_size(daemon)) or until(load), "the load to tell")
        goal = len(load.acknowledged) + 60
        wait_until(lambda: sizes.append(log_size(daemon)) or len(load.acknowledged) > goal, "200s")
    assert not load.failures
    return max(sizes)


@pytest.mark.parametrize("action", ["create", "overwrite", "truncate", "remove"])
def test_analyst_cannot_write_even_without_landlock(folder, action):
    def works(role):
        (folder / "ledger.db").write_text("history")
        with open(folder / "ledger.db", "r+") as lent:
            done = subprocess.run([programs.PROBE, "--without", "landlock", programs.PROBE, role,
                                   action, "ledger.db"], cwd=folder, stdin=lent, timeout=TIMEOUT)
        assert done.returncode in (0, 10, -signal.SIGSYS)
        return done.returncode == 0

    assert works("none") and not works("analyst")
    assert (folder / "ledger.db").read_text() == "history"


@pytest.mark.root
def test_analyst_has_only_read_only_descriptors_and_no_lock_while_idle(make_daemon):
    without = [programs.PROBE, "--without", "landlock", programs.PIPETRACED]
    daemon = make_daemon(make_config(), command=without).start()
    assert daemon.ctl("report").returncode == 0
    pid, = daemon.pids("analyst")
    modes = {}
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # the client's socket
            if fd.readlink().is_relative_to(daemon.state_dir):
                info = Path(f"/proc/{pid}/fdinfo/{fd.name}").read_text()
                assert "lock:" not in info
                modes[fd.readlink().name] = int(re.search(r"flags:\s+(\d+)", info)[1], 8) & 3
    assert modes == {f"ledger.db{end}": os.O_RDONLY for end in ("", "-wal", "-shm")}


def test_reports_are_right_under_constant_writes(daemon, pool):
    def check(load):
        for _ in range(15):
            least = len(load.acknowledged)
            done = daemon.ctl("report", *EVER, "--json")
            assert (done.returncode, done.stderr) == (0, "")
            counts = {row["duration_seconds"]["count"] for row in json.loads(done.stdout)["rows"]}
            assert len(counts) == 1 and least <= min(counts) <= len(load.acknowledged) + 3

    analyst = [daemon.analyst()]
    with Load(daemon) as load:
        load.advance(5)
        for each in [pool.submit(check, load) for _ in range(3)]:
            each.result()
    assert not load.failures and daemon.pids("analyst") == analyst


def test_killed_analyst_costs_no_webhook_and_is_asked_once_more(daemon, pool):
    undo = make_reports_endless(daemon)
    with Load(daemon, pause=0.01) as load:
        asking = pool.submit(daemon.ctl, "report", *EVER)
        daemon.kill(first := reading_analyst(daemon))
        daemon.kill(second := reading_analyst(daemon, first))
        assert "the analyst ended twice" in asking.result().stderr
        asking = pool.submit(daemon.ctl, "report", *EVER)
        third = reading_analyst(daemon, second)
        undo()
        daemon.kill(third)
        assert (asking.result().returncode, asking.result().stderr) == (0, "")
        load.advance(3)
    assert not load.failures


def test_client_that_leaves_ends_its_report(daemon):
    undo = make_reports_endless(daemon)
    with command(daemon, "report", *EVER):
        analyst = reading_analyst(daemon)
    undo()
    assert daemon.ctl("report", *EVER).returncode == 0 and daemon.pids("analyst") == [analyst]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_analyst_stopped_in_a_report_holds_nothing_up(daemon, pool, folder, how):
    undo = make_reports_endless(daemon)
    asking = pool.submit(daemon.ctl, "report", *EVER)
    analyst = reading_analyst(daemon)
    with daemon.frozen(analyst):
        undo()
        daemon.store(pipeline())
        assert daemon.request("GET", "/health").status == 200
        assert daemon.ctl("backup", folder / "copy.db").returncode == 0
        daemon.kill(ledger := daemon.pids("ledger")[0], how)
        wait_until(lambda: ledger not in daemon.pids(), "the ledger to leave")
        daemon.store(pipeline())
    assert "3 pipelines" in asking.result().stdout and daemon.pids("analyst") == [analyst]
    assert pipelines_in(folder / "copy.db") == 2


def test_endless_report_delays_no_quick_question_no_reload_and_no_stop(daemon):
    make_reports_endless(daemon)
    with command(daemon, "report", *EVER) as asking:
        first = reading_analyst(daemon)
        assert not daemon.pids("live-analyst")
        assert json.loads(daemon.ctl("live", "--json").stdout)["jobs"] == []
        assert daemon.pids("live-analyst") and reading_analyst(daemon) == first
        daemon.reload_fully()
        reading_analyst(daemon, first)
        assert asking.poll() is None
        daemon.stop()
    assert "did not finish in time" not in daemon.log


def test_stopped_analyst_is_replaced_by_a_reload_and_outlived_by_a_shutdown(daemon):
    with daemon.frozen(daemon.analyst()):
        daemon.reload_fully()
        assert daemon.ctl("report").returncode == 0
    with daemon.frozen(daemon.analyst()):
        daemon.stop()


def test_daemon_starts_without_an_analyst(make_daemon, folder):
    for part in ("bin", "libexec"):
        shutil.copytree(programs.BUILD / part, folder / part)
    shutil.copy("/bin/false", folder / "libexec/pipetrace-analyst")
    with make_daemon(make_config(), command=[folder / "bin/pipetraced"]).start() as daemon:
        daemon.store(pipeline())
        assert daemon.request("GET", "/health").status == 200
        daemon.stop()
        daemon.expected_deaths.update(map(int, re.findall(r"analyst (\d+) died", daemon.log)))
    assert daemon.expected_deaths


def test_backup_beside_a_report_and_writes_is_whole(daemon, folder):
    undo = make_reports_endless(daemon)
    with command(daemon, "report", *EVER), Load(daemon, pause=0.005) as load:
        reading_analyst(daemon)
        undo()
        for copy in (folder / f"copy{n}.db" for n in range(4)):
            load.advance(5)
            least = len(load.acknowledged)
            assert daemon.ctl("backup", copy).stderr == "" and pipelines_in(copy) > least
    assert not load.failures


def test_log_whose_index_has_several_regions_is_read_whole(daemon, folder):
    """A region covers about 4096 pages."""
    with connect(daemon.state_dir / "ledger.db") as db:
        db.executescript("PRAGMA wal_autocheckpoint = 0; BEGIN IMMEDIATE; CREATE TABLE filler (x);"
                         "INSERT INTO filler VALUES (zeroblob(36000000)); COMMIT;"
                         "BEGIN; SELECT count(*) FROM filler")
        daemon.store(pipeline())
        assert log_size(daemon) > 36000000
        assert "1 pipeline" in daemon.ctl("report", *EVER).stdout
        assert daemon.ctl("backup", folder / "copy.db").stderr == ""
    assert pipelines_in(folder / "copy.db") == 1


def test_report_that_lets_the_log_fill_is_ended(small):
    make_reports_endless(small)
    with command(small, "report", *EVER) as asking:
        analyst = reading_analyst(small)
        with small.frozen(analyst):
            asking.kill()
            small.expected_deaths.add(analyst)
            assert press(small, lambda load: analyst not in small.pids()) < LOG_LIMIT * 1.25
    assert f"killing analyst {analyst}, which let the write-ahead log reach" in small.log


def test_stalled_backup_gives_way(small, folder):
    with stalled_backup(small, folder) as (backup, _):
        with Load(small, jobs=10, pause=0.01) as load:
            error = backup.communicate(timeout=TIMEOUT)[1]
        assert "write-ahead log has reached its limit" in error and backup.returncode == 1
    assert not load.failures and not os.listdir(folder / "out")
    wait_until(lambda: log_size(small) < LOG_LIMIT, "the log to shrink")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_backup_outlasts_a_restart_of_the_ledger(daemon, folder, how):
    daemon.store(pipeline())
    with stalled_backup(daemon, folder) as (backup, copier):
        daemon.store(pipeline())
        daemon.kill(ledger := daemon.pids("ledger")[0], how)
        wait_until(lambda: ledger not in daemon.pids(), "the ledger to leave")
        daemon.store(pipeline())
        os.kill(copier, signal.SIGCONT)
        assert backup.communicate(timeout=TIMEOUT)[1] == ""
    assert os.listdir(folder / "out") == ["copy.db"] and pipelines_in(folder / "out/copy.db") == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_backup_leaves_no_file(daemon, folder, how):
    with stalled_backup(daemon, folder) as (backup, copier):
        assert os.listdir(folder / "out")
        backup.send_signal(how)
        backup.communicate(timeout=TIMEOUT)
        wait_until(lambda: not reads(daemon, copier), "the read to end")
    assert backup.returncode == -how and not os.listdir(folder / "out")


def test_backup_that_cannot_be_written_leaves_no_file(daemon, folder):
    (folder / "out").mkdir()
    with command(daemon, "backup", folder / "out/copy.db",
                 through=["prlimit", "--fsize=1000"]) as backup:
        assert "File too large" in backup.communicate()[1] and backup.returncode == 1
    assert not os.listdir(folder / "out")


def test_stranger_that_holds_the_log_is_named(small):
    with connect(small.state_dir / "ledger.db") as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM pipelines").fetchall()
        press(small, lambda load: f"process {os.getpid()}, which is not part of" in small.log)
    wait_until(lambda: log_size(small) < LOG_LIMIT, "the log to shrink")
