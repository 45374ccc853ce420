"""Pages, reports and the database's size, beside the last release and as the history grows."""

import contextlib
import itertools
import json
import shutil
import sqlite3
import time
from statistics import median
from urllib.parse import urlencode

from bench import traffic
from bench.rig import RELEASED, show
from harness import programs, web
from harness.seeded import History
from harness.wait import wait_until

PATIENCE = 600
NEW_PAGES = ["/month", "/tests"]
_days = itertools.count(100)  # the release caches its answers, so each visit has its own period


def _database(subject):
    return subject.daemon.state_dir / "ledger.db"


def seed(subject, projects, per_day=2.5, jobs=10):
    """Projects over 90 days. In each, one job slows down. Returns the number of attempts."""
    for number in range(projects):
        history = History(number, f"seeded/{number}", jobs=jobs, per_day=per_day)
        job, at = history.jobs[1], history.middle()
        history.write(_database(subject),
                      lambda n, _: setattr(job, "slowdown", 1.3 if n >= at else 1))
    return subject.daemon.rows("SELECT count(*) FROM attempts")[0][0]


def _serve_pages(subject):
    subject.daemon.configure({**subject.daemon.config, "web": web.WEB})
    subject.daemon.start()


def _wait_for_rest(subject):
    def rests():
        before = subject.cpu()
        time.sleep(1.5)
        return subject.cpu() - before < 0.02
    wait_until(rests, "the daemon to rest", PATIENCE)


@contextlib.contextmanager
def _both(rig, *size):
    """The release with a seeded history, and this build after its upgrade from a copy of that."""
    with rig.released() as released, rig.pipetrace() as ours:
        attempts = seed(released, *size)
        for subject in released, ours:
            subject.daemon.stop()
        shutil.copyfile(_database(released), _database(ours))
        for subject in released, ours:
            _serve_pages(subject)
        _wait_for_rest(ours)
        # The newest pipelines stay rows until an event confirms the clock.
        assert ours.daemon.rows("SELECT count(*) FROM main.attempts")[0][0] < 100
        print(f"{attempts:,} attempts in {size[0]} projects. The upgrade and the first search took"
              f" {ours.cpu():.1f} s of CPU")
        _wait_for_rest(released)
        yield ours, released, attempts


def _report(subject, *flags):
    ctl = programs.PIPETRACECTL if subject.name == "ours" else RELEASED.with_name("pipetracectl")
    done = programs.run(ctl, "-f", subject.daemon.config_file, "report", "--since", "100d", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _cpu_ms(subject, action, times=1):
    def measure():
        before = subject.cpu()
        for _ in range(times):
            action(subject)
        return 1000 * (subject.cpu() - before) / times
    return measure


def _visit(subject, path, **query):
    """Milliseconds for a period that covers the whole history, and was not asked for before."""
    began = time.perf_counter()
    period = {} if path in ("/live", "/pipeline") else {"since": f"{next(_days)}d"}
    reply = web.get(subject.daemon, f"{path}?{urlencode({**period, **query})}")
    assert reply.status == 200, (path, reply.text)
    return 1000 * (time.perf_counter() - began)


def _pages(subject):
    finding = json.loads(_report(subject, "--json"))["findings"][0]
    (newest,), = subject.daemon.rows("SELECT max(id) FROM pipelines")
    repo = {"repo": finding["repo"]}
    pages = {"/": {}, "/runners": {}, "/project": repo, "/job": {**repo, "job": "job-1"},
             "/finding": {"id": finding["id"]}, "/live": {}, "/pipeline": {"id": newest},
             **{path: {} for path in NEW_PAGES if subject.name == "ours"}}
    return lambda: {path: _visit(subject, path, **query) for path, query in pages.items()}


def _bytes_in_use(subject):
    """Without free pages, and so without the spool once that is delivered."""
    wait_until(lambda: not subject.daemon.rows("SELECT 1 FROM spool LIMIT 1"), "delivery", PATIENCE)
    with contextlib.closing(sqlite3.connect(_database(subject))) as database:
        count, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0]
                             for name in ("page_count", "freelist_count", "page_size"))
    return (count - free) * size


def _bytes_from_webhooks(rig):
    for name, posted, count in [("finished pipelines", traffic.finished(), 2000),
                                ("GitLab's real mix", traffic.gitlab(), 300),
                                ("GitHub's real mix", traffic.github_actions(), 600)]:
        sizes = []
        for side in "ours", "released":
            with rig.pipetrace(system=posted.system, name=side) as subject:
                empty = _bytes_in_use(subject)
                rig.send(subject, count, posted, connections=8)
                (attempts,), = subject.daemon.rows("SELECT count(*) FROM attempts")
                sizes.append([(_bytes_in_use(subject) - empty) / attempts])
        show(f"Bytes for each attempt, {name} / release", *sizes, "", most=1)


def main(rig, in_turns):
    def overview(subject):
        _visit(subject, "/")

    def project_pages(subject):
        _visit(subject, "/project", repo="seeded/1")
        _visit(subject, "/job", repo="seeded/1", job="job-1")

    with _both(rig, 300) as (ours, released, attempts):
        visits = in_turns(_pages(ours), _pages(released))
        for side, rounds in zip(["this build", "the release"], visits):
            print(f"  First visits in ms, {side}:",
                  *(f"{path} {median(each[path] for each in rounds):.0f}" for path in rounds[0]))
        show("The slowest first visit / release",
             *([max(each.values()) for each in rounds] for rounds in visits), "ms", most=0.2)
        show("CPU for a report on everything / release",
             *in_turns(_cpu_ms(ours, _report), _cpu_ms(released, _report)), "ms", most=0.333)
        show("Bytes for each attempt, with stored findings / release",
             *([_bytes_in_use(each) / attempts] for each in (ours, released)), "", most=1)
        with _both(rig, 30) as (few, _, _):
            show("CPU for the overview, 300 projects / 30",
                 *in_turns(_cpu_ms(ours, overview), _cpu_ms(few, overview, 5)), "ms", most=11)
            show("CPU for a project's page and a job's, 300 projects / 30",
                 *in_turns(_cpu_ms(ours, project_pages, 20), _cpu_ms(few, project_pages, 20)),
                 "ms", most=1.3)
    _bytes_from_webhooks(rig)
