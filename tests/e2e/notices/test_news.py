"""Notices of findings: once for each cause, and once for its end."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness import payloads, relive, seeded, simulate
from harness.chat import Webhook
from harness.daemon import merge
from harness.simulate import DAY, HOUR, RECEIVER, History, Job, feed, setting
from harness.sink import Answer
from harness.trial import SHORT
from harness.wait import wait_until

JOBS = [Job("compile", "build", 120, hit_rate=0.95, miss_cost=400), Job("unit", "test", 300),
        Job("lint", "test", 40)]
CLIFF = setting("compile", hit_rate=0.05)


def during(change, *spans):
    def scenario(run):
        if any(start <= run.index < end for start, end in spans):
            change(run)
    return scenario


def add_job(run):
    run.jobs.append(Job("scan", "package", 400))


def stop_runners(run):
    setting(no_runner_until=run.time + DAY)(run)


class Part:
    """Some runs of a history, for feed()."""

    def __init__(self, batches):
        self.deliveries = lambda: batches


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def checked(daemon):
    """Waits for a check that has seen all runs. A result begins with its project and revision."""
    def is_current(key, revision, body):
        return (body or b"").startswith(b"\x08" + varint(key) + b"\x10" + varint(revision))
    wait_until(lambda: daemon.rows("SELECT 1 FROM memos WHERE key = 'news'") and all(
        is_current(*row) for row in daemon.rows(
            "SELECT key, revision, body FROM projects LEFT JOIN results ON project = key"
            " WHERE revision > 0")), "a check")


def delivered(daemon):
    checked(daemon)
    wait_until(lambda: not any(each["backlog_notices"] for each in daemon.status()["destinations"]),
               "the notices' delivery")


def heard(hook):
    """A receiver drops repeats by their id."""
    return list({each["id"]: each for each in hook.notices()}.values())


def events(hook):
    return [(each["event"], each["finding"]["cause"]) for each in heard(hook)]


def notify(**hooks):
    return {"interval": "1s", **{
        f"webhook/{name}": merge({"events": ["finding", "resolved"]}, config)
        for name, config in hooks.items()}}


def enable(daemon, **hooks):
    daemon.stop()
    daemon.configure(merge(daemon.config, {"notify": notify(**hooks)}))
    daemon.start()


@pytest.fixture
def hook(make_sink):
    return make_sink(Webhook)


@pytest.fixture
def quiet(start_daemon, sink):
    return start_daemon(sink, receiver=RECEIVER)


@pytest.fixture
def watching(start_daemon, sink, hook):
    return start_daemon(sink, receiver=RECEIVER, notify=notify(all=hook.config()))


def test_an_end_is_not_tried_ahead_of_its_finding(start_daemon, sink, hook):
    hook.judge = lambda body: body["event"] == "finding" and Answer(500)
    daemon = start_daemon(sink, receiver=RECEIVER, notify=notify(all=hook.config(retry_on_failure={
        "initial_interval": "5ms", "max_interval": "10ms", "max_denied_time": "10ms"})))
    runs = list(History(JOBS, 90, during(CLIFF, (50, 66))).deliveries())
    for part in runs[:66], runs[66:]:
        feed(daemon, Part(part), threads=1)
        checked(daemon)
    wait_until(lambda: daemon.status()["destinations"][0]["backlog_notices"] == 2, "both notices")
    hook.wait_for_requests(len(hook.requests) + 30)
    hook.judge = None
    delivered(daemon)
    assert events(hook) == [("finding", "cache"), ("resolved", "cache")]


def test_cliff_is_told_once_through_kills_and_an_outage(watching, hook):
    daemon, history = watching, History(JOBS, 90, during(CLIFF, (50, 66)))
    runs = list(history.deliveries())

    def send(start, end):
        feed(daemon, Part(runs[start:end]), threads=1)
        checked(daemon)

    def kill(role):
        old = wait_until(lambda: daemon.pids(role), f"a {role}")
        for pid in old:
            daemon.kill(pid)
        wait_until(lambda: set(daemon.pids(role)) - set(old), f"a new {role}")
        daemon.wait_for_health(200)

    send(0, 50)
    hook.stop()
    for index in range(50, 60):
        send(index, index + 1)
        if role := {54: "analyst", 56: "ledger", 58: "exporter"}.get(index):
            kill(role)
    daemon.kill_all()
    daemon.start()
    assert hook.notices() == []
    hook.start()
    finding = hook.wait_for_notices(event="finding")[0]["finding"]
    assert (finding["cause"], finding["commit"]) == ("cache", history.runs[50].sha)
    assert finding["ongoing"] and finding["wait_seconds"] >= 1800

    for index in range(60, 90, 5):
        send(index, index + 5)
        kill("analyst" if index % 2 else "ledger")
    delivered(daemon)
    assert events(hook) == [("finding", "cache"), ("resolved", "cache")]
    ended = heard(hook)[1]["finding"]
    assert (ended["id"], ended["ongoing"]) == (finding["id"], False)


CAUSES = {
    "cache": CLIFF,
    "slower": setting("unit", seconds=600),
    "shape": add_job,
    "broken": setting("unit", fails=True),
    "runners": setting(queue=400),
    "runners outage": stop_runners,
    "hang": setting("unit", hangs=0.3),
    "flaky": setting("unit", flakiness=0.3),
    "infrastructure": setting(infrastructure=0.9, bad_runners=(2,)),
}


def test_each_cause_is_told_and_resolved_by_the_daemon(watching, hook):
    histories = [
        History([Job(job.name, job.stage, job.seconds, tag=tag) for job in JOBS], 160,
                during(CAUSES[cause], (60, 110)), project=payloads.project(f"acme/{cause}", n + 1))
        for n, (cause, tag) in enumerate([("slower", "linux"), ("broken", "linux"),
                                          ("hang", "linux"), ("flaky", "linux"),
                                          ("runners", "macos")])]
    runs = list(zip(*(each.deliveries() for each in histories)))
    for start in range(0, 160, 20):
        feed(watching, Part([run for alike in runs[start:start + 20] for run in alike]))
        checked(watching)
    delivered(watching)
    assert sorted((each["finding"]["repo"], each["finding"]["cause"], each["event"])
                  for each in heard(hook)) == [
        (f"acme/{cause}", cause, event)
        for cause in ["broken", "flaky", "hang", "runners", "slower"]
        for event in ["finding", "resolved"]]


def story(daemon, *histories):
    feed(daemon, *histories)
    told = relive.notices(daemon, every=5 if SHORT else 1)
    for each in told:
        print("after", each.runs, each.event, each.finding["wait_seconds"], each.finding["text"])
    return told


@pytest.mark.parametrize("cause", CAUSES)
def test_a_cause_that_returns_is_told_anew(quiet, cause):
    told = story(quiet, History(JOBS, 270, during(CAUSES[cause], (60, 110), (170, 220))))
    assert [(each.event, each.finding["cause"]) for each in told] == [
        ("finding", cause.split()[0]), ("resolved", cause.split()[0])] * 2
    for each, after in zip(told, [60, 110, 170, 220]):
        assert after < each.runs <= after + 50
        assert each.finding["ongoing"] == (each.event == "finding")


def test_a_brief_cliff_is_resolved_though_the_report_loses_it(quiet):
    told = story(quiet, History(JOBS, 140, during(CLIFF, (80, 88))))
    assert [each.event for each in told] == ["finding", "resolved"]
    assert told[1].runs <= 100


def test_a_second_slowdown_of_one_job_is_news(quiet):
    def scenario(run):
        run["unit"].seconds *= 2 ** ((run.index >= 50) + (run.index >= 100))
    history = History(JOBS, 150, scenario)
    assert [(each.event, each.finding["commit"]) for each in story(quiet, history)] == [
        ("finding", history.runs[n].sha) for n in (50, 100)]


def test_the_new_normal_is_neither_resolved_nor_told_again(quiet):
    told = story(quiet, History(JOBS, 450, during(CAUSES["slower"], (40, 450)), every=DAY,
                                start=simulate.MIDNIGHT - 400 * DAY))
    assert [each.event for each in told] == ["finding"]


@pytest.mark.parametrize("cause", ["slower", "runners"])
def test_a_finding_whose_beginning_has_expired_is_still_resolved(watching, hook, cause):
    runs = list(History(JOBS, 110, during(CAUSES[cause], (30, 80)), every=6 * HOUR).deliveries())
    feed(watching, Part(runs[:60]), threads=1)
    checked(watching)
    watching.stop()
    with closing(sqlite3.connect(watching.state_dir / "ledger.db")) as db, db:
        db.execute("DELETE FROM pipelines WHERE key <= 35")
    watching.start()
    feed(watching, Part(runs[60:80]), threads=1)
    delivered(watching)
    assert simulate.report(watching)["findings"] == [] and events(hook) == [("finding", cause)]
    feed(watching, Part(runs[80:]), threads=1)
    delivered(watching)
    assert events(hook) == [("finding", cause), ("resolved", cause)]
    assert "is over" in heard(hook)[1]["finding"]["advice"]


@pytest.mark.parametrize("seed", range(4))
def test_a_finding_at_its_threshold_does_not_flap(quiet, seed):
    told = story(quiet, History([Job("unit", seconds=900, noise=0.1)], 300,
                                during(setting(seconds=1010), (60, 300)), seed=seed))
    assert [each.event for each in told] in ([], ["finding"])


def test_one_commit_in_many_jobs_and_branches_is_one_notice(quiet):
    def slow(run):
        for job in run.jobs:
            job.seconds *= 1.3
    jobs = [Job(f"job-{n}", seconds=300 + 40 * n, noise=0.03 + 0.02 * n, shards=1 + n % 3)
            for n in range(9)]
    told = story(quiet, History(jobs, 200, during(slow, (100, 200)), merge_requests=0.5))
    assert [each.event for each in told] == ["finding"]


def test_first_check_tells_only_what_is_ongoing_and_costly(quiet, hook):
    feed(quiet, *(
        History(JOBS, 100, scenario, project=payloads.project(f"acme/{name}", n + 1))
        for n, (name, scenario) in enumerate({
            "cliff": during(CLIFF, (60, 100)),
            "ended": during(CLIFF, (40, 70)),
            "just-ended": during(CLIFF, (60, 96)),
            "faster": during(setting("unit", seconds=100), (50, 100)),
            "cheap": during(setting("lint", seconds=200), (50, 100))}.items())))
    enable(quiet, all=hook.config())
    delivered(quiet)
    assert [(each["event"], each["finding"]["repo"]) for each in heard(hook)] == [
        ("finding", "acme/cliff")]

    assert quiet.ctl("forget", "--yes", "acme/cliff").returncode == 0
    assert not [body for body, in quiet.rows(
        "SELECT body FROM memos UNION ALL SELECT body FROM findings"
        " UNION ALL SELECT body FROM results") if b"acme/cliff" in body]


def test_old_news_of_many_projects_is_no_flood(quiet, hook):
    for n in range(40):
        history = seeded.History(n, f"acme/p{n}", jobs=1, days=20)
        history.jobs[0].seconds, history.jobs[0].hit_rate = 100 * (n + 1), None
        history.write(quiet.state_dir / "ledger.db",
                      lambda index, day: setattr(history.jobs[0], "slowdown", 1 + (day > 10)))
    enable(quiet, all=hook.config())
    delivered(quiet)
    assert len(quiet.rows("SELECT 1 FROM memos WHERE key LIKE 'finding %'")) >= 35
    assert len(heard(hook)) == 10
    assert all(int(each["finding"]["repo"].removeprefix("acme/p")) >= 20 for each in heard(hook))


def test_a_shared_cause_reaches_each_team_with_its_own_projects(quiet, make_sink):
    hooks = {name: make_sink(Webhook) for name in ["all", "small", "unhurt"]}
    runs = list(zip(*(History(
        [Job(f"{name}-job", seconds=100, tag=tag)], 120, during(change, (50, 80)),
        every=4 * HOUR, seed=n, project=payloads.project(f"{name}/app", n + 1)).deliveries()
        for n, (name, tag, change) in enumerate([
            ("secret", "linux", setting(queue=900)), ("small", "linux", setting(queue=300)),
            ("unhurt", "macos", setting())]))))
    enable(quiet, all=hooks["all"].config(), small=hooks["small"].config(projects=["small/*"]),
           unhurt=hooks["unhurt"].config(projects=["unhurt/*"]))
    for start, end in [(0, 70), (70, 80), (80, 120)]:
        feed(quiet, Part([run for alike in runs[start:end] for run in alike]))
        delivered(quiet)
    assert events(hooks["all"]) == events(hooks["small"]) == [
        ("finding", "runners"), ("resolved", "runners")]
    assert events(hooks["unhurt"]) == []
    assert "secret" in json.dumps(heard(hooks["all"]))
    assert "secret" not in json.dumps(heard(hooks["small"]))
    assert "other" not in heard(hooks["small"])[0]["finding"]["detail"]


def test_metrics_alone_keep_watch_and_a_later_destination_hears(start_daemon, sink, hook):
    daemon = start_daemon(
        sink, receiver=RECEIVER, exporters={"prometheus": {"endpoint": "127.0.0.1:0"}},
        service={"pipelines": {"metrics": {"receivers": ["gitlab"], "exporters": ["prometheus"]}}})
    feed(daemon, History(JOBS, 70, during(CLIFF, (50, 70))))
    daemon.restart()
    wait_until(lambda: daemon.rows("SELECT 1 FROM findings"), "a stored finding")
    enable(daemon, all=hook.config())
    hook.wait_for_notices(event="finding")
    assert events(hook) == [("finding", "cache")]
