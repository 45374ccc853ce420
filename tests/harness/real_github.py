"""Feeds the GitHub histories and cases of the shared folder to a daemon, as webhooks."""

import gzip
import json
import re
import time
from datetime import datetime, timedelta

from . import github, programs
from .daemon import SECRET
from .payloads import EPOCH

HISTORIES = programs.SHARED / "histories" / "github"
CASES = programs.SHARED / "cases"
# For start_daemon(sink, **CONFIG).
CONFIG = {"receivers": {"github": {"endpoint": "127.0.0.1:0", "secret": SECRET}},
          "service": {"pipelines": {"traces": {"receivers": ["gitlab", "github"]}}}}
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?=Z)")
_DAY = 86400


def _shift(latest):
    """Whole days, which keep the hours, that put `latest` within the day before now."""
    return (time.time() - latest) // _DAY * _DAY


def rows(name):
    """A history's {repo, default_branch} and its runs, with their own times."""
    with gzip.open(HISTORIES / f"{name}.jsonl.gz", "rt") as lines:
        head, *runs = map(json.loads, lines)
    return head, runs


def history(name):
    """A history's deliveries in the order of the runs' ends, moved to end within the last day."""
    head, runs = rows(name)
    repo = {**github.repository(head["repo"]), "default_branch": head["default_branch"]}
    shift = _shift(max(row["updated_at"] for row in runs)) - EPOCH

    def at(moment):
        return None if moment is None else moment + shift

    for row in sorted(runs, key=lambda row: (row["updated_at"], row["attempt"])):
        run = github.run(row["id"], at(row["created_at"]), at(row["updated_at"]),
                         row["conclusion"], repo, attempt=row["attempt"],
                         started=at(row["started_at"]), branch=row["branch"], sha=row["sha"],
                         event=row["event"], name=row["workflow"], file=row["workflow"],
                         pull=row["pull"])
        yield from github.hooks(run, [
            github.job(run, job["name"], at(job["created_at"]), at(job["started_at"]),
                       at(job["completed_at"]), job["conclusion"],
                       [github.step(step, at(start), at(end), conclusion)
                        for step, conclusion, start, end in job.get("steps", ())],
                       job["labels"], job["id"], runner_name=job["runner"], runner_id=None,
                       runner_group_name=None)
            for job in row["jobs"]], repo)


def case(name):
    """A case's deliveries, moved to end within the last day."""
    text = gzip.decompress((CASES / f"{name}.jsonl.gz").read_bytes()).decode()
    latest = datetime.fromisoformat(max(_STAMP.findall(text)) + "+00:00").timestamp()
    shift = timedelta(seconds=_shift(latest))
    moved = _STAMP.sub(lambda found: (datetime.fromisoformat(found[0]) + shift).isoformat(), text)
    return [json.loads(line)["body"] for line in moved.splitlines()]


def feed(daemon, bodies):
    github.deliver_all(daemon, bodies, SECRET)
    return daemon


def report(daemon, *flags):
    return json.loads(daemon.ctl("report", "--json", "--since", "90d", *flags).stdout)
