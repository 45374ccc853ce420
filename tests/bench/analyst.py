"""usage: analyst.py [MILLIONS]. The analyst's memory over a large history, and a new run's cost.

It fails if the analyst passes 512 MiB, or a figure differs from what SQL gives for the same rows.
"""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time

from harness import programs
from harness.daemon import Daemon, make_config

LIMIT_MIB = 512
JOBS = 20
DAY_MS = 86400000

PROJECT = """INSERT INTO projects (key, instance, id, system, path, url, default_branch, named,
    heard) VALUES (:project, 'bench', :project, 0, 'bench/' || :project, '', 'main', 0, :now)"""
PIPELINES = """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :count)
    INSERT INTO pipelines (key, id, arrived, project, sha, created, trace_id, duration, ref, branch,
        instance, version, barrier, parent_id, root_id, result, active)
    SELECT :key + i, :key + i, :start + i * :step, :project, printf('%040x', :key + i),
        :start + i * :step, x'', 0, 'main', 'main', 'bench', 1, 1, 0, 0, 1, 0 FROM n"""
ATTEMPTS = f"""WITH RECURSIVE n(j) AS (SELECT 0 UNION ALL SELECT j + 1 FROM n WHERE j + 1 < {JOBS})
    INSERT INTO attempts (pipeline, id, run, flags, result, started, finished, queued, name, stage,
        runner_class)
    SELECT key, key * {JOBS} + j, 1, 0, 1, created + 2000,
        created + 62000 + 10000 * j + abs(random() % 20000), 2000, char(97 + j) || '-job', 'test',
        'linux'
    FROM pipelines CROSS JOIN n WHERE key >= :key"""


def add_pipelines(db, project, count, days):
    """Evenly over so many days, up to an hour ago."""
    now = int(time.time() * 1000)
    (key,), = db.execute("SELECT coalesce(max(key), 0) + 1 FROM pipelines")
    values = {"project": project, "count": count, "key": key, "now": now,
              "start": now - 3600000 - days * DAY_MS, "step": days * DAY_MS // count}
    if not db.execute("SELECT 1 FROM projects WHERE key = ?", [project]).fetchall():
        db.execute(PROJECT, values)
    db.execute(PIPELINES, values)
    db.execute(ATTEMPTS, values)
    db.commit()


@contextlib.contextmanager
def daemon_with(sizes, inspect=lambda db: None):
    """A daemon and its database, with so many pipelines in each project, packed as records.

    `inspect` sees the database while they are still rows.
    """
    with tempfile.TemporaryDirectory(prefix="pipetrace-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        with Daemon(folder, make_config()) as daemon:
            daemon.start().stop()
            path = daemon.state_dir / "ledger.db"
            with contextlib.closing(sqlite3.connect(path)) as db:
                db.execute("PRAGMA synchronous = OFF")
                for project, count in enumerate(sizes, 1):
                    add_pipelines(db, project, count, 80)
                inspect(db)
            daemon.start()
            with contextlib.closing(sqlite3.connect(path, timeout=20)) as db:
                while db.execute("SELECT 1 FROM attempts LIMIT 1").fetchall():
                    time.sleep(0.5)
                yield daemon, db


def report(daemon, *flags):
    return json.loads(subprocess.run(
        [programs.PIPETRACECTL, "-f", daemon.config_file, "report", "--json", *flags],
        stdout=subprocess.PIPE, check=True).stdout)


def analysts(daemon):
    return [process for process in daemon.processes() if "analy" in process.name]


def cpu_seconds(daemon):
    total = 0
    for process in analysts(daemon):
        with open(f"/proc/{process.pid}/schedstat") as file:
            total += int(file.read().split()[0]) / 1e9
    return total


def median(counts):
    """Of sorted (value, how often) pairs."""
    total, seen, middle = sum(count for _, count in counts), 0, []
    for value, count in counts:
        middle += [value for rank in ((total - 1) // 2, total // 2) if seen <= rank < seen + count]
        seen += count
    return statistics.mean(middle)


def exact_figures(db, since):
    waits, durations = [], {}
    for ran, wait in db.execute(
            "SELECT group_concat(finished - started), max(finished) - p.created FROM pipelines p"
            " CROSS JOIN attempts ON pipeline = key WHERE p.created >= ? GROUP BY key", [since]):
        waits.append(wait / 1000)
        for each in ran.split(","):
            durations[each] = durations.get(each, 0) + 1
    counts = sorted((int(each) / 1000, count) for each, count in durations.items())
    return {"pushes": len(waits), "attempts": JOBS * len(waits),
            "median wait": statistics.median(waits), "mean wait": statistics.fmean(waits),
            "median duration": median(counts)}


def check_figures(whole, exact):
    wait, duration = (whole["overall"][key] for key in ("push_wait_seconds", "duration_seconds"))
    for name, ours in zip(exact, [whole["pushes"], duration["count"], wait["median"], wait["mean"],
                                  duration["median"]]):
        assert abs(ours - exact[name]) <= 0.002, f"{name}: {ours}, but the rows give {exact[name]}"


def memory(millions):
    """One project holds a fifth of it all, which is more than can be loaded at once."""
    pipelines = int(millions * 1e6) // JOBS
    day, everything = ((int(time.time()) - days * 86400) * 1000 for days in (1, 90))
    exact = {}

    def inspect(db):
        exact.update((since, exact_figures(db, since)) for since in (day, everything))

    with daemon_with([pipelines // 5] + [pipelines // 50] * 40, inspect) as (daemon, _):
        for name, since in [("first report, of a day", day), ("a day again", day),
                            ("everything", everything)]:
            stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since // 1000))
            before = cpu_seconds(daemon)
            whole = report(daemon, "--since", stamp)
            peak = max(int(each.status("VmHWM")[0]) for each in analysts(daemon)) / 1024
            print(f"{name}: {whole['overall']['runs']:,} attempts,"
                  f" {cpu_seconds(daemon) - before:.1f} s of CPU, peak {peak:.0f} MiB", flush=True)
            assert peak < LIMIT_MIB
            check_figures(whole, exact[since])


def new_run(projects):
    """One new pipeline, then the refreshed findings with that project's report."""
    with daemon_with([200] * projects) as (daemon, db):
        costs = []
        for _ in range(8):
            add_pipelines(db, 1, 1, 0)
            before = cpu_seconds(daemon)
            report(daemon, "--repo", "bench/1")
            costs.append(cpu_seconds(daemon) - before)
        print(f"a new run among {projects} projects: {1000 * statistics.median(costs[1:]):.1f} ms"
              " of CPU", flush=True)


if __name__ == "__main__":
    new_run(10)
    new_run(300)
    memory(float(sys.argv[1]) if len(sys.argv) > 1 else 11)
