"""What the daemon gives up when it is short of room, and what it never does."""

import concurrent.futures
import json
import sqlite3

import pytest
from harness import programs
from harness.daemon import make_config
from harness.payloads import downstream, encode, job, job_hook, pipeline, trace_id
from harness.sink import Answer
from harness.storage import UNSAMPLED, Sampler, blind, count, edit, exporters, orphans, wide
from harness.wait import wait_until

MIB = 1 << 20
DAY = 86_400_000
SMALL = {"storage": {"max_size": "4MiB"}}


def test_history_goes_little_by_little_and_a_running_pipeline_keeps_its_jobs(start_daemon, sink):
    daemon = start_daemon(sink, daemon=SMALL)
    running, jobs, sizes = pipeline([]), [], []
    blind(sink)
    with Sampler(daemon) as folder:
        for n in range(260):
            jobs.append(job(f"slow {n}"))
            daemon.store(job_hook(jobs[-1], running))
            daemon.store(wide())
            sizes.append(count(daemon, "pipelines"))
    assert "oldest history is deleted" in daemon.log and folder.peak <= 4 * MIB
    assert sizes[-1] < 260 and min(sizes[sizes.index(max(sizes)):]) > 0.6 * max(sizes)
    del sink.record
    daemon.store(running)
    assert len(daemon.settle(sink).where(trace_id=trace_id(running), level="job")) == 260
    wait_until(lambda: daemon.status()["database_bytes"] == folder.size(), "status to count it all")


def test_making_room_keeps_up_with_full_speed(start_daemon):
    daemon = start_daemon(daemon=SMALL, **UNSAMPLED)
    template = encode(wide(100, id=999_999_999))
    with Sampler(daemon) as folder, concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(daemon.store, (template.replace(b"999999999", b"%d" % n)
                                     for n in range(1, 300))))
    assert "oldest history is deleted" in daemon.log and folder.peak <= 4 * MIB


def test_parents_of_a_running_pipeline_stay(start_daemon):
    daemon = start_daemon(daemon=SMALL, **UNSAMPLED)
    root, unrelated = pipeline(), pipeline()
    child = downstream(pipeline(), root)
    grandchild = downstream(pipeline([], "running", finished=None), child)
    for body in (root, unrelated, child):
        daemon.store(body)
    assert daemon.post(grandchild).status == 200
    for _ in range(90):
        daemon.store(wide(200))
    assert [daemon.post(body).outcome[1] for body in (root, child, unrelated)] == [
        "duplicate", "duplicate", "stored"]


def test_retention_waits_thirty_days_for_a_pipeline_to_stop(start_daemon, sink):
    daemon = start_daemon(sink, daemon={"storage": {"retention": "1h"}})
    older, younger = pipeline([]), pipeline([])
    for body in (older, younger):
        daemon.store(job_hook(job(), body))
    edit(daemon, f"UPDATE pipelines SET arrived = arrived - iif(key = 1, 31, 29) * {DAY}")
    daemon.wait_for_log("never finished; its finished jobs are forgotten")
    for body in (older, younger):
        daemon.store(body)
    assert [span.trace_id for span in daemon.settle(sink).where(level="job")] == [trace_id(younger)]


def test_half_deleted_pipeline_leaves_nothing_to_a_new_one(start_daemon, sink):
    daemon = start_daemon(sink, daemon={"storage": {"max_size": "4MiB", "retention": "1h"}})
    blind(sink)
    daemon.store(pipeline())
    wait_until(lambda: daemon.exporter()["backlog_records"] == 0, "the backlog to drain")
    del sink.record
    columns = ", ".join(name for name, in daemon.rows(
        "SELECT name FROM pragma_table_info('attempts') WHERE name <> 'id'"))
    edit(daemon, f"UPDATE pipelines SET arrived = arrived - {DAY};"
         f"INSERT INTO attempts (id, {columns}) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL "
         f"SELECT i + 1 FROM n WHERE i < 30000) SELECT i, {columns} FROM n, "
         "(SELECT * FROM attempts LIMIT 1)")
    daemon.store(pipeline())
    wait_until(lambda: count(daemon, "attempts") == count(daemon, "pipelines") == 1, "the clean-up")
    assert len(daemon.settle(sink)) == 3 and not orphans(daemon)


def pending(jobs):
    return pipeline([job(f"{n:0200}", "pending", None, None) for n in range(jobs)], "pending",
                    finished=None)


@pytest.mark.parametrize("huge", [
    lambda: wide(3000), lambda: pending(12000),
    lambda: wide(4000, status="running", finished=None)], ids=["stopped", "pending", "running"])
def test_huge_event_is_refused_beforehand(start_daemon, sink, huge):
    daemon = start_daemon(sink, daemon=SMALL)
    with Sampler(daemon) as folder:
        reply = daemon.post(huge())
        daemon.store(pipeline())
    assert reply.status == 503 and "daemon.storage.max_size" in reply.text
    assert folder.peak <= 4 * MIB


def test_burst_of_unfinished_pipelines_takes_the_room_of_history_and_no_more(start_daemon):
    daemon = start_daemon(daemon=SMALL, **UNSAMPLED)
    for _ in range(45):
        daemon.store(wide(200))
    burst = [encode(pending(200)) for _ in range(70)]
    with Sampler(daemon) as folder:
        statuses = [daemon.post(body, {"X-Gitlab-Event": "Pipeline Hook"}).status for body in burst]
        daemon.status()  # which commits
    assert folder.peak <= 4 * MIB
    assert statuses[:30] == [200] * 30 and statuses[-1] == 503


def test_what_an_optional_backend_refuses_costs_only_its_quota(start_daemon, make_sink):
    live, sick = make_sink(), make_sink()
    sick.default = Answer(500)
    daemon = start_daemon(daemon=SMALL, **exporters(
        live=(live, None), sick=(sick, {"max_size": "256KiB", "on_full": "drop_oldest"})))
    blind(live)
    for _ in range(70):
        daemon.store(wide())
    wait_until(lambda: daemon.exporter(1)["backlog_records"] == 0, "the refusals")
    state = daemon.exporter(1)
    kept = json.loads(daemon.ctl("aside", "--json").stdout)
    assert 0 < state["aside_bytes"] == sum(record["bytes"] for record in kept) <= 256 << 10
    assert state["dropped_spans"] + sum(record["spans"] for record in kept) == 70 * 101
    sick.default = Answer()
    daemon.settle(sick)


def test_what_is_set_aside_counts_against_the_quota(start_daemon, sink):
    daemon = start_daemon(sink, exporter={"sending_queue": {"max_size": "16KiB"}})
    sink.default = Answer(400)
    daemon.store(wide())
    wait_until(lambda: daemon.status()["aside_records"], "the refusal")
    reply = daemon.post(pipeline())
    assert reply.status == 503 and "pipetracectl aside" in reply.text
    sink.default = Answer()
    assert daemon.ctl("requeue", "--all").returncode == 0
    daemon.wait_for_health(200)
    assert len(daemon.settle(sink)) == 101


@pytest.mark.parametrize("removed", [False, True])
def test_optional_backlog_goes_before_new_events(start_daemon, make_sink, removed):
    live, dead = make_sink(), make_sink()
    dead.stop()
    blind(live)
    daemon = start_daemon(daemon=SMALL, **exporters(
        live=(live, None), dead=(dead, {"on_full": "drop_oldest"})))
    with Sampler(daemon) as folder:
        for turn in range(90):
            if removed and turn == 30:
                daemon.reload_fully(make_config(daemon=SMALL, **exporters(live=(live, None))))
            daemon.store(wide())
    assert "otlp_http/dead: the database is full" in daemon.log and folder.peak <= 4 * MIB


def test_removed_backlog_is_set_aside_in_place(start_daemon, make_sink):
    live, dead = make_sink(), make_sink()
    dead.stop()
    blind(live)
    daemon = start_daemon(**exporters(live=(live, None), dead=(dead, None)))
    bodies = [wide(4) for _ in range(40)]
    for body in bodies:
        daemon.store(body)
    wait_until(lambda: daemon.exporter()["backlog_records"] == 0, "delivery")
    pages, = daemon.rows("PRAGMA page_count")[0]
    daemon.reload_fully(make_config(**exporters(live=(live, None))))
    records = json.loads(daemon.ctl("aside", "--json").stdout)
    assert [record["exporter"] for record in records] == 40 * ["otlp_http/dead"]
    assert daemon.rows("PRAGMA page_count")[0][0] < pages + 10
    del live.record
    assert daemon.ctl("discard", records[7]["id"]).returncode == 0
    assert daemon.ctl("requeue", "--to", "otlp_http/live", "--all").returncode == 0
    assert [span.trace_id for span in daemon.settle(live).where(level="pipeline")] == [
        trace_id(body) for body in bodies if body is not bodies[7]]
    wait_until(lambda: count(daemon, "spool") == 0, "the spool to empty")


def test_slow_queue_keeps_no_record_of_another(start_daemon, make_sink):
    fussy, dead = make_sink(), make_sink()
    dead.stop()
    fussy.script(400)
    daemon = start_daemon(**exporters(fussy=(fussy, None), dead=(dead, None)))
    daemon.store(pipeline())
    wait_until(lambda: daemon.status()["aside_records"], "the refusal")
    daemon.ctl("requeue", "--all")
    fussy.wait_for(3)
    wait_until(lambda: count(daemon, "spool") == 1, "the requeued record to go")
    dead.start()
    assert len(daemon.settle(dead)) == 3


def test_backlog_and_aside_of_format_2_are_counted_and_delivered(make_daemon, sink):
    daemon = make_daemon(make_config(sink)).start()
    sink.stop()
    daemon.stop()
    path = daemon.state_dir / "ledger.db"
    path.write_bytes(b"")  # keeps its owner
    database = sqlite3.connect(path)
    database.executescript(
        (programs.ROOT / "tests/e2e/formats/2.sql").read_text()
        + "INSERT INTO aside SELECT 7, 'otlp_http', 0, arrived, spans, 'HTTP 400', body FROM spool;"
        "INSERT INTO spool WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n "
        "WHERE i < 9000) SELECT i, 0, arrived, spans, body FROM n, spool")
    database.close()
    daemon.start()
    wait_until(lambda: daemon.exporter()["backlog_records"] == 9000, "the count")
    state = daemon.exporter()
    assert state["backlog_bytes"] == 9000 * state["aside_bytes"] > 0
    blind(sink)
    sink.start()
    wait_until(lambda: daemon.exporter()["delivered_spans"] == 27000, "delivery")
    del sink.record
    assert daemon.ctl("requeue", 7).returncode == 0
    assert len(daemon.settle(sink).where(trace_id=trace_id(1))) == 3
