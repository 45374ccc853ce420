"""Runs the check of merge requests on pipelines one by one, on a ledger in memory."""

from dataclasses import dataclass

from . import programs
from .real import Row

RESULTS = {"success": 1, "failed": 2, "canceled": 5}
KINDS = ["slower", "step", "cache", "new"]
ORIGIN = 1_800_000_000


@dataclass
class Remark:
    branch: str
    run: str
    gone: bool
    added: int
    causes: list  # (kind, job, step, cache, seconds, usual seconds)


def _text(value):
    return "'" + value.replace("'", "''") + "'"


def _ms(seconds):
    return round(1000 * (ORIGIN + seconds))


class Script:
    """A pipeline is a list of real.Row. Any branch but main is a merge request."""

    def __init__(self):
        dump = (programs.ROOT / "tests/e2e/formats/5.sql").read_text().splitlines()
        self.lines = [line for line in dump if line.startswith("CREATE")] + [
            "INSERT INTO projects (key, instance, id, system, path, url, default_branch, named,"
            " heard) VALUES (1, 'ci', 1, 0, 'a/b', '', 'main', 0, 0)"]
        self.branches, self.runs, self.now = ["main"], [None], _ms(0)

    def store(self, rows, workflow="", target="", parent=0, steps=()):
        """Returns its key. `steps` are (job, name, seconds or None for a cache, misses)."""
        first, key = rows[0], len(self.runs)
        self.runs.append(first.run)
        if first.branch not in self.branches:
            self.branches.append(first.branch)
        number = self.branches.index(first.branch)
        last = {row.job: row.result for row in sorted(rows, key=lambda row: row.attempt)}
        result = max(RESULTS[each] for each in last.values())
        attempts = ", ".join(
            f"({key}, {n + 1}, 1, 0, {RESULTS[row.result]}, {_ms(row.started)},"
            f" {_ms(row.finished)}, {round(1000 * row.queued)}, {_text(row.job)}, 'test', '')"
            for n, row in enumerate(rows))
        self.lines += [
            "INSERT INTO pipelines (key, id, instance, version, barrier, arrived, parent_id,"
            " root_id, active, project, workflow, ref, branch, created, trace_id, receiver,"
            f" merge_request, target_branch, result) VALUES ({key}, {key}, 'ci', 1, 1, 0, {parent},"
            f" 0, 0, 1, {_text(workflow)}, {_text(first.branch)},"
            f" '{'merge_request' if number else 'main'}', {_ms(first.created)}, x'', 'gitlab',"
            f" {number}, {_text(target)}, {result})",
            "INSERT INTO attempts (pipeline, id, run, flags, result, started, finished, queued,"
            f" name, stage, runner_class) VALUES {attempts}"]
        self.lines += [
            f"INSERT INTO steps VALUES ({key}, {[row.job for row in rows].index(job) + 1},"
            f" {int(seconds is None)}, {_text(name)}, 0, {1000 * (seconds or 0)}, {1 - misses},"
            f" {misses}, 0, -1, 0)" for job, name, seconds, misses in steps]
        return key

    def check(self, key):
        self.now += 2000
        self.lines += [f"UPDATE pipelines SET watched = {self.now - 1000} WHERE key = {key}",
                       f"check {self.now}"]

    def remarks(self):
        done = programs.run(programs.BUILD / "helpers" / "comment_check", ":memory:", timeout=600,
                            stdin="\n".join(self.lines).encode(), env=programs.KEEP_HEAP)
        assert done.returncode == 0, done.stderr
        found = []
        for line in done.stdout.splitlines():
            number, key, gone, added, *causes = line.split("\t")
            found.append(Remark(
                self.branches[int(number)], self.runs[int(key)], gone == "1", int(added),
                [(KINDS[int(kind)], job, step, cache, float(seconds), float(usual))
                 for kind, job, step, cache, seconds, usual in (c.split("|") for c in causes)]))
        return found


def stages(run, created, branch, *layers, queued=3):
    """Rows of jobs in stages. A stage is {job: seconds}, or {job: (seconds, result)}."""
    rows, now = [], created
    for layer in layers:
        for job, took in layer.items():
            took, result = took if isinstance(took, tuple) else (took, "success")
            rows.append(Row(run, created, "", branch, job, 1 + sum(r.job == job for r in rows),
                            queued, now + queued, took, result))
        now = max(row.finished for row in rows)
    return rows
