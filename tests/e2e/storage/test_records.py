"""A finished pipeline's attempts and steps are stored as one record."""

import contextlib
import random
import sqlite3

import pytest
from harness import github, real_github, records, simulate
from harness.payloads import job, job_hook, job_url, pipeline
from harness.sink import Answer
from harness.storage import edit, exporters, wide
from harness.wait import wait_until

HOUR, DAY = 3600_000, 86400_000
STEPS = {"receiver": simulate.RECEIVER}  # with a jobs.token, a pipeline stays rows for a day


def packed(daemon):
    """Whether each pipeline has a record, which then must be all that it has."""
    assert not daemon.rows("SELECT 1 FROM pipelines WHERE record NOTNULL AND key IN (SELECT"
                           " pipeline FROM main.attempts UNION SELECT pipeline FROM main.steps)")
    return [bool(each) for each, in daemon.rows(
        "SELECT record NOTNULL FROM pipelines ORDER BY key")]


def contents(daemon):
    """Without the flag that a jobs.token sets."""
    return [daemon.rows(
        f"SELECT p.id, {', '.join(f't.{name}' for name in names)} FROM {table} t"
        " JOIN pipelines p ON key = pipeline ORDER BY 1, 2, 3, 4".replace("flags", "flags & ~4096"))
        for table, names in records.NAMES.items()]


def age(daemon, by):
    edit(daemon, f"UPDATE pipelines SET arrived = arrived - {by}")


def untidy_hooks(dice):
    """GitHub runs with steps, a matrix, failures and re-runs, whose jobs' ids are not in order."""
    for n in range(40):
        for attempt, result in enumerate(dice.choice([["success"], ["failure", "success"]]), 1):
            at = 3600 * n + 1000 * attempt
            run = github.run(n + 1, 3600 * n + 1000, at + 900, result, attempt=attempt, started=at,
                             sha=f"{n:040x}")
            yield from github.hooks(run, [
                github.job(run, name, at, at + dice.randint(1, 50), end, result,
                           [github.step("Set up job", at + 50, at + 55, "success"),
                            github.step("Build ünï", at + 55, end, result)])
                for name in dice.sample(["lint", "test (arm)", "test (x86)"], 3)
                for end in [at + dice.randint(100, 800)]])


def test_records_hold_what_rows_would_and_give_the_same_report(start_daemon):
    ours, rows = (start_daemon(**real_github.CONFIG, **extra) for extra in ({}, STEPS))
    hooks = list(untidy_hooks(random.Random(1)))
    for daemon in ours, rows:
        real_github.feed(daemon, hooks)
    assert (packed(ours), packed(rows)) == ([True] * 40, [False] * 40)
    assert contents(ours) == contents(rows) and all(contents(ours))

    def report(daemon):
        whole = simulate.report(daemon, "--by", "step")
        return whole["overall"], whole["rows"], whole["what_if"], whole["waste"]
    assert report(ours) == report(rows)

    before = contents(rows)
    age(rows, 2 * DAY)
    wait_until(lambda: all(packed(rows)), "the old rows to be packed")
    assert contents(rows) == before and report(ours) == report(rows)


def test_repeats_leave_a_record_alone(daemon, sink):
    build = job()
    body = pipeline([build, job("deploy", "manual", None, None)])
    daemon.store(body)
    for repeat in body, job_hook(build, body):
        assert daemon.post(repeat).outcome == (200, "duplicate")
    assert packed(daemon) == [True]


def test_a_late_job_and_a_retry_join_the_record(daemon, sink):
    failed = job("unit", "failed")
    body = pipeline([failed], "failed", id=77)
    daemon.store(body)
    daemon.store(job_hook(job("late"), body))
    assert packed(daemon) == [False]
    daemon.store(pipeline([job("unit", started=200, finished=230)], finished=240, id=77))
    assert packed(daemon) == [True]
    assert daemon.rows("SELECT name, run FROM attempts ORDER BY id") == [
        ("unit", 1), ("late", 1), ("unit", 2)]
    assert sorted(daemon.settle(sink).where(level="job").names()) == ["late", "unit", "unit"]


def test_a_late_retry_follows_the_attempt_in_the_record(daemon, sink):
    body = pipeline([job("unit", "failed", 10, 20), job("other")], "failed", finished=500)
    daemon.store(body)
    assert packed(daemon) == [True]
    daemon.store(job_hook(job("unit", started=30, finished=40), body))
    spans = daemon.settle(sink).where(level="job")
    assert sorted((span.name, span.attrs["pipetrace.attempt"]) for span in spans) == [
        ("other", 1), ("unit", 1), ("unit", 2)]


def test_a_refused_event_does_not_unpack_its_pipeline(start_daemon, sink):
    """Rows take more room than their record, so refused events would overfill a full database."""
    sink.record = lambda *request: Answer(503)
    daemon = start_daemon(**exporters(down=(sink, {"max_size": "64KiB"})))
    daemon.store(body := wide(200))
    assert daemon.post(job_hook(job("late"), body)).status == 503
    daemon.stop()
    assert packed(daemon) == [True]


def test_a_job_that_outlasts_its_pipeline_keeps_it_as_rows(daemon, sink):
    running = job("slow", "running", finished=None, allow_failure=True)
    body = pipeline([job(), running])
    daemon.store(body)
    age(daemon, HOUR)
    daemon.store(job_hook(job("slow", id=running["id"], finished=300), body))
    assert packed(daemon) == [False]
    age(daemon, HOUR)
    wait_until(lambda: packed(daemon) == [True], "the record")
    assert sorted(daemon.settle(sink).where(level="job").names()) == ["compile", "slow"]


def test_a_token_that_is_added_later_finds_packed_jobs(start_daemon, sink):
    daemon, build = start_daemon(sink), job()
    daemon.store(pipeline([build]))
    assert packed(daemon) == [True]
    daemon.config["receivers"]["gitlab"].update(simulate.RECEIVER)
    daemon.reload_fully(daemon.config)
    assert daemon.push(job_url(build), 'step_duration_ms{step="make"} 3').status == 200
    wait_until(lambda: daemon.rows("SELECT name FROM steps") == [("make",)], "the step")


def test_steps_find_a_job_long_after_it_was_packed(start_daemon, sink):
    daemon, builds = start_daemon(sink, **STEPS), [job(), job()]
    for build in builds:
        daemon.store(pipeline([build]))
    age(daemon, 9 * DAY)
    wait_until(lambda: packed(daemon) == [True, True], "the records")
    assert daemon.push(job_url(builds[0]), 'step_duration_ms{step="make"} 3').status == 200
    wait_until(lambda: daemon.rows("SELECT job FROM steps") == [(builds[0]["id"],)], "the step")
    assert daemon.rows("SELECT id FROM packed_ids") == [(builds[1]["id"],)]
    assert daemon.ctl("forget", "--yes", "acme/shop").returncode == 0
    assert daemon.rows("SELECT id FROM packed_ids") == []


@pytest.mark.parametrize("jobs, width, is_packed", [(256, 9, True), (257, 9, False),
                                                    (256, 250, False)])
def test_a_record_is_at_most_one_step_of_work(start_daemon, sink, jobs, width, is_packed):
    daemon = start_daemon(sink, daemon={"storage": {"max_size": "4MiB"}})
    daemon.store(pipeline([job(f"job {n}", stage="s" * width) for n in range(jobs)]))
    assert packed(daemon) == [is_packed]
    assert daemon.rows("SELECT count(*) FROM attempts") == [(jobs,)]


def test_a_damaged_record_is_an_error_and_no_smaller_history(daemon, sink):
    daemon.store(body := pipeline([job("one"), job("two")]))
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "ledger.db")) as db, db:
        db.execute("UPDATE pipelines SET record = substr(record, 1, length(record) - 3)")
    done = daemon.start().ctl("report", "--since", "2020-01-01")
    assert done.returncode == 1 and "malformed" in done.stderr
    daemon.post(body)
    daemon.wait_for_log("the database is damaged .a pipeline's record.*it is kept in state_dir")
