"""pipetracectl live and show."""

import json
import time
from urllib.parse import urlencode

import pytest

from harness.daemon import JOB_TOKEN, make_config
from harness.payloads import (EPOCH, INSTANCE, downstream, job, job_hook, job_url, nanos,
                              pipeline, pipeline_id, project, trigger)
from harness.wait import wait_until
from harness.web import WEB, get


def ago(seconds):
    return int(time.time()) - EPOCH - seconds


def ask(daemon, *args):
    done = daemon.ctl(*map(str, args))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout) if "--json" in args else done.stdout


def tell(daemon, hook):
    assert daemon.post(hook).status == 200


def push(daemon, hook, seconds, hits):
    before = daemon.rows("SELECT count(*) FROM steps")[0][0]
    assert daemon.push(job_url(unit_of(hook)), f'step_duration_ms{{step="tests"}} {seconds}000\n'
                       f'cache_hit{{cache="gems"}} {hits}\n').status == 200
    wait_until(lambda: daemon.rows("SELECT count(*) FROM steps")[0][0] == before + 2, "the steps")


def run(at, slower=0, queued=0, retried=False, new=False, **fields):
    """`compile` for a minute, and then `unit` for two beside `lint` for half of one."""
    jobs = [job("compile", started=at + 2, finished=at + 62, queued=2),
            job("lint", started=at + 64, finished=at + 94, queued=2, stage="test")]
    end = at + 62
    if retried:
        jobs.append(job("unit", "failed", end + 2, end := end + 180, queued=2, stage="test"))
    start = end + 2 + queued
    jobs.append(job("unit", started=start, finished=(end := start + 120 + slower),
                    queued=2 + queued, stage="test"))
    if new:
        jobs.append(job("scan", started=end, finished=(end := end + 180), queued=0, stage="deploy"))
    return pipeline(jobs, created=at, finished=end, **fields)


def request(hook, iid=7):
    hook["object_attributes"].update(ref="topic", source="merge_request_event")
    hook["merge_request"] = {"id": 900 + iid, "iid": iid, "title": "Topic",
                             "source_branch": "topic",
                             "target_branch": "main", "source_project_id": 42,
                             "target_project_id": 42, "state": "opened",
                             "url": f"{INSTANCE}/acme/shop/-/merge_requests/{iid}"}
    return hook


def unit_of(hook):
    return [each for each in hook["builds"] if each["name"] == "unit"][-1]


def under_way(seconds, name="unit"):
    return pipeline([job(name, "running", ago(seconds), None, stage="test")], "running",
                    ago(seconds + 64), None)


@pytest.fixture
def usual(start_daemon):
    daemon = start_daemon(receiver={"jobs": {"token": JOB_TOKEN}}, web=WEB)
    for index in range(5):
        daemon.store(hook := run(1000 * index))
        push(daemon, hook, 100, 1)
    return daemon


def test_a_job_at_ten_times_its_usual_length_is_late_until_it_ends(usual):
    assert ask(usual, "live") == "Nothing is queued or running.\n"
    tell(usual, timely := under_way(30))
    tell(usual, hung := under_way(1200))
    live = ask(usual, "live", "--json")
    assert [(j["pipeline_id"], j["state"], j["usual_seconds"], j["late"])
            for j in live["jobs"]] == [
        (int(pipeline_id(hung)), "running", 120, True),
        (int(pipeline_id(timely)), "running", 120, False)]
    assert [p["remaining_seconds"] for p in live["pipelines"]] == [None, pytest.approx(90, abs=20)]
    print(text := ask(usual, "live"))
    assert "2 jobs running, 0 queued, 1 late" in text
    assert "running, late" in get(usual, "/live").text
    assert [j["late"] for j in json.loads(get(usual, "/api/v1/live").text)["jobs"]] == [True, False]
    assert get(usual, "/live?format=csv").text.splitlines()[1].endswith(",120,1")
    assert ask(usual, "live", "--json", "--repo", "other/*")["jobs"] == []
    shown = ask(usual, "show", "--json", pipeline_id(hung))
    assert shown["result"] == "running"
    assert shown["jobs"][0]["added_seconds"] == pytest.approx(1080, abs=20)
    tell(usual, job_hook(job("unit", "success", ago(1200), ago(0), id=unit_of(hung)["id"]), hung))
    assert [j["late"] for j in ask(usual, "live", "--json")["jobs"]] == [False]
    assert "running, late" not in get(usual, "/live").text


def test_a_queue_shows_from_job_hooks_alone(usual):
    waiting = job("unit", "pending", None, None, queued=900,
                  created_at=job(started=ago(900))["started_at"])
    tell(usual, job_hook(waiting, pipeline()))
    wait_until(lambda: ask(usual, "live", "--json")["jobs"], "the job, which awaits no sync")
    live = ask(usual, "live", "--json")
    assert [(j["state"], j["usual_seconds"], j["late"]) for j in live["jobs"]] == [
        ("queued", 2, True)]
    assert [(q["queued"], q["running"], q["late"]) for q in live["queues"]] == [(1, 0, 1)]


def test_overlapping_pipelines_and_lost_hooks_leave_nothing_running(daemon, sink):
    tell(daemon, first := under_way(300))
    tell(daemon, second := under_way(200))
    daemon.store(pipeline([], "canceled", ago(364), ago(0), id=int(pipeline_id(first))))
    live = ask(daemon, "live", "--json")
    assert [j["pipeline_id"] for j in live["jobs"]] == [int(pipeline_id(second))]
    retry = job("unit", "running", ago(10), None, created_at=job(started=ago(12))["started_at"])
    tell(daemon, job_hook(retry, second))
    wait_until(lambda: [j["job_id"] for j in ask(daemon, "live", "--json")["jobs"]]
               == [retry["id"]], "the retry alone")
    daemon.configure(make_config(sink, receiver={"metrics": {"active_timeout": "1s"}}))
    daemon.restart()
    time.sleep(1)
    live = ask(daemon, "live", "--json")
    assert (live["pipelines"], live["jobs"]) == ([], [])
    assert ask(daemon, "show", "--json", pipeline_id(second))["result"] == "unknown"


@pytest.mark.parametrize("change, steps, name, cause", [
    ({"slower": 180}, None, "unit", "slower_job"),
    ({"slower": 180}, (280, 1), "unit", "slower_step"),
    ({"slower": 180}, (280, 0), "unit", "cache_miss"),
    ({"queued": 180}, None, "unit", "queue"),
    ({"retried": True}, None, "unit", "retry"),
    ({"new": True}, None, "scan", "new_job")])
def test_show_names_the_job_and_the_minutes(usual, change, steps, name, cause):
    usual.store(request(run(8000, sha="1" * 40)))
    usual.store(hook := request(run(9000, **change)))
    if steps:
        push(usual, hook, *steps)
    url = hook["merge_request"]["url"] + "/diffs?view=inline#note_1"
    shown = ask(usual, "show", url, "--json")
    assert (shown["pipeline_id"], shown["wait_seconds"], shown["usual_seconds"]) == (
        int(pipeline_id(hook)), 364, 184)
    assert [(j["job"], j["added_seconds"], j["cause"], j["critical"])
            for j in shown["jobs"] if j["added_seconds"]] == [(name, 180, cause, True)]
    print(text := ask(usual, "show", url))
    assert "3m 00s went to" in shown["summary"] and f"`{name}`" in shown["summary"]
    assert shown["summary"] in text.replace("\n", " ")
    assert json.loads(get(usual, f"/api/v1/pipelines/{pipeline_id(hook)}").text) == shown
    page = get(usual, "/pipeline?" + urlencode({"id": url})).text
    assert "+3m 00s" in page and f"<code>{name}</code>" in page


def test_the_pages_keep_names_as_text_and_say_what_they_cannot_find(usual):
    tell(usual, hook := under_way(30, name="=<img src=x>"))
    for path in "/live", f"/pipeline?id={pipeline_id(hook)}":
        page = get(usual, path).text
        assert "=&#60;img src=x&#62;" in page and "<img" not in page
        assert "\"'=<img" in get(usual, f"{path}{'&' if '?' in path else '?'}format=csv").text
    for path, status in [("/pipeline?id=6", 404), ("/api/v1/pipelines/6", 404), ("/pipeline", 400),
                         ("/api/v1/pipelines/%ff", 400), ("/api/v1/live?since=1d", 400)]:
        assert get(usual, path).status == status, path


def test_show_takes_urls_and_says_what_it_cannot_find(daemon):
    parent = pipeline([job()], id=5)
    parent["bridges"] = [bridge := trigger("docs", started=40, finished=90)]
    child = downstream(pipeline([job("html", started=50, finished=90)], created=40), parent, bridge)
    for hook in child, parent:
        daemon.store(hook)
    for subject in ["5", "#5", parent["object_attributes"]["url"] + "/failures", pipeline_id(child),
                    job_url(child["builds"][0]), "gitlab.example.com/acme/shop/-/pipelines/5"]:
        shown = ask(daemon, "show", "--json", subject)
        assert [j["job"] for j in shown["jobs"]] == ["compile", "docs > html"], subject
    daemon.store(other := pipeline(id=5, in_project=project(instance="https://git.example.org")))
    for subject, why in [("5", other["object_attributes"]["url"]), ("5", "ambiguous"),
                         ("6", "No pipeline is known"), ("", "Expected a pipeline's id")]:
        done = daemon.ctl("show", subject)
        assert (done.returncode, done.stdout) == (1, "") and why in done.stderr
    shown = ask(daemon, "show", "--json", "--server", "git.example.org", 5)
    assert shown["server"] == "git.example.org"


def family(at, bridged, front=False):
    """Three children, each with one job. With `front`, the last still runs."""
    parent = pipeline([job(started=at, finished=at + 10)], created=at, finished=at + 700)
    parent["bridges"], children = [], []
    for name, took in ("back", 30), ("docs", 40), ("front", 600):
        bridge = trigger(name, started=at + 10, finished=at + 10 + took) if bridged else None
        own = job("test" if bridged else name, started=at + 10, finished=at + 10 + took)
        child = downstream(pipeline([own], created=at + 10, finished=at + 10 + took),
                           parent, bridge)
        parent["bridges"] += [bridge] if bridged else []
        children.append(child)
    if front:
        for each in own, bridge or {}, child["object_attributes"], parent["object_attributes"]:
            each.update(status="running", finished_at=None, duration=None)
    return [parent, *children]


@pytest.mark.parametrize("bridged", [True, False], ids=["with triggers", "before GitLab 19.2"])
@pytest.mark.parametrize("seconds, late", [(400, False), (4000, True)])
def test_a_child_has_its_own_usual_and_makes_its_parent_late(daemon, bridged, seconds, late):
    for n in range(4):
        for hook in family(1000 * n, bridged):
            daemon.store(hook)
    for hook in (hooks := family(ago(seconds + 10), bridged, front=True)):
        tell(daemon, hook)
    daemon.store(pipeline())  # its sync takes in the unfinished ones
    live = ask(daemon, "live", "--json")
    assert [(j["usual_seconds"], j["late"]) for j in live["jobs"]] == [(600, late)]
    assert [(p["pipeline_id"], p["late"]) for p in live["pipelines"]] == [
        (pipeline_id(hooks[0]), late), (pipeline_id(hooks[3]), late)]
    assert live["pipelines"][1]["usual_seconds"] == 600
    assert f"child of {pipeline_id(hooks[0])}" in ask(daemon, "live")


def test_one_slow_merge_request_is_not_the_usual_one(usual):
    usual.store(request(run(8000, slower=900)))
    tell(usual, request(under_way(30), 8))
    shown, = wait_until(lambda: ask(usual, "live", "--json")["pipelines"], "the pipeline")
    assert shown["usual_seconds"] == 184


def test_show_does_not_call_an_unfinished_pipeline_fast(usual):
    tell(usual, hook := under_way(10))
    wait_until(lambda: ask(usual, "live", "--json")["jobs"], "the job")
    assert ask(usual, "show", "--json", pipeline_id(hook))["summary"].endswith(
        " so far, of the usual 3m 04s on `main`.")


def test_show_calls_a_failed_pipeline_of_the_usual_length_about_usual(usual):
    usual.store(hook := request(run(8000, slower=5, status="failed")))
    assert "3m 09s, about the usual 3m 04s" in ask(usual, "show", "--json", pipeline_id(hook))[
        "summary"]


@pytest.mark.parametrize("before, after, added, cause", [
    (["rspec 1/3", "rspec 2/3", "rspec 3/3"], "rspec 1/2", 100, "slower_job"),
    (["rspec"], "rspec 1/2", 100, "slower_job"),
    (["test (linux)", "test (macos)"], "test (windows)", 300, "new_job")])
def test_shards_that_are_cut_anew_are_no_new_job(daemon, before, after, added, cause):
    for n in range(4):
        daemon.store(pipeline([job(name, started=1000 * n, finished=1000 * n + 200, queued=0)
                               for name in before], created=1000 * n, finished=1000 * n + 200))
    daemon.store(hook := request(pipeline([job(after, started=9000, finished=9300, queued=0)],
                                          created=9000, finished=9300)))
    shown, = ask(daemon, "show", "--json", pipeline_id(hook))["jobs"]
    assert (shown["added_seconds"], shown["cause"]) == (added, cause)


def unit_alone(at, queued=2, took=120):
    return pipeline([job("unit", started=at + queued, finished=at + queued + took, queued=queued)],
                    created=at, finished=at + queued + took)


def outage(end, pipelines):
    """Of an hour. The runners then work off the queue."""
    return [unit_alone(end - 3600 + 3600 * n // pipelines, 3600 - 3600 * n // pipelines + 5 * n)
            for n in range(pipelines)]


def calm(start, pipelines=24):
    return [unit_alone(start + 600 * n) for n in range(pipelines)]


@pytest.mark.parametrize("history, late, usual_seconds", [
    pytest.param(lambda: calm(0) + outage(20000, 6), True, 2, id="one outage"),
    pytest.param(lambda: calm(0, 4) + outage(20000, 1), True, 2, id="little history"),
    pytest.param(lambda: calm(0) + outage(20000, 60), True, 2, id="all 24 were held"),
    pytest.param(lambda: calm(0) + outage(20000, 8) + calm(21000, 2) + outage(30000, 8), True, 2,
                 id="two outages"),
    pytest.param(lambda: [unit_alone(3600 * n, 900) for n in range(24)], False, 900, id="always"),
    pytest.param(lambda: [unit_alone(20 * n, 900) for n in range(60)], False, 900,
                 id="always, and all at once"),
    pytest.param(lambda: calm(0) + [unit_alone(20000 + 60 * n, 900) for n in range(60)], False, 900,
                 id="a lasting rise"),
    pytest.param(lambda: [unit_alone(3600 * n, 2 if n % 5 else 900) for n in range(24)], False, 2,
                 id="time and again")])
def test_an_outage_does_not_make_long_queues_usual(daemon, history, late, usual_seconds):
    for hook in history():
        daemon.store(hook)
    tell(daemon, pipeline([job("unit", "pending", None, None, queued=900,
                               created_at=job(started=ago(900))["started_at"])], "pending",
                          ago(900), None))
    waiting, = wait_until(lambda: ask(daemon, "live", "--json")["jobs"], "the job")
    assert (waiting["late"], waiting["usual_seconds"]) == (late, usual_seconds)


@pytest.mark.parametrize("apart, late", [(60, True), (3600, False)], ids=["at once", "often"])
def test_one_incident_does_not_make_long_runs_usual(daemon, apart, late):
    for hook in calm(0) + [unit_alone(20000 + apart * n, took=840) for n in range(5)]:
        daemon.store(hook)
    tell(daemon, under_way(600))
    running, = wait_until(lambda: ask(daemon, "live", "--json")["jobs"], "the job")
    assert (running["late"], running["usual_seconds"]) == (late, 120)


def test_steps_are_shown_in_the_order_in_which_they_ran(start_daemon):
    daemon = start_daemon(receiver={"jobs": {"token": JOB_TOKEN}})
    hook = run(0)
    tell(daemon, hook)
    starts = {"setup": 70, "build": 80, "upload": 90, "check": 90}
    lines = [f'step_start_ms{{step="{name}"}} {nanos(at) // 10**6}\n'
             for name, at in starts.items()]
    lines += [f'step_duration_ms{{step="{name}"}} {ms}\n'
              for ms, name in enumerate([*starts, "at no known time"])]
    assert daemon.push(job_url(unit_of(hook)), "".join(lines)).status == 200
    wait_until(lambda: daemon.rows("SELECT count(*) FROM steps") == [(5,)], "the steps")
    jobs = {each["job"]: each for each in ask(daemon, "show", pipeline_id(hook), "--json")["jobs"]}
    assert [step["name"] for step in jobs["unit"]["steps"]] == [*starts, "at no known time"]
