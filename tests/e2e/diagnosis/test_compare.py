"""compare, and the findings that its parts become, against the simulator's truth."""

import json
import random
from statistics import mean, median

import pytest

from harness import payloads, real_github
from harness.simulate import HOUR, RECEIVER, History, Job, feed, report, setting
from harness.web import WEB, get

JOBS = [Job("compile", "build", 120), Job("unit", "test", 300, shards=2), Job("lint", "test", 200),
        Job("ship", "deploy", 40)]
REPO = payloads.project()["path_with_namespace"]
COUNT, POINT = 80, 40
FOUR_WEEKS = {"count": 112, "every": 6 * HOUR}


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(receiver=RECEIVER)


def compare(daemon, *flags, repo=REPO):
    done = daemon.ctl("compare", "--repo", repo, "--json", *flags)
    assert (done.returncode, done.stderr) == (0, "")
    answer = json.loads(done.stdout)
    sizes = [abs(part["seconds"]) for part in answer["parts"]]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(part["seconds"] for part in answer["parts"]) == pytest.approx(
        answer["after"]["mean_wait_seconds"] - answer["before"]["mean_wait_seconds"], abs=0.02)
    return answer


def since(index, *changes):
    def scenario(run):
        for change in changes if run.index >= index else ():
            change(run)
    return scenario


def project(number):
    return payloads.project(f"acme/p{number}", 100 + number)


def verdicts(answer, key):
    return {job["job"]: job[key] for job in answer["jobs"]}


def test_parts_add_up_and_agree_with_simulating_again(daemon):
    for seed in range(6):
        dice = random.Random(seed)
        seconds = dice.uniform(400, 900)
        changes = {
            ("duration", "unit"): setting("unit", seconds=dice.uniform(450, 700)),
            ("queue", "ship"): setting("ship", queue=dice.uniform(100, 300)),
            ("retries", "compile"): setting("compile", flakiness=0.45, retries=12),
            ("frequency", "ios"): lambda run: run.index % 5 and run.jobs.append(
                Job("ios", "package", seconds))}
        chosen = dice.sample(sorted(changes), dice.randint(2, 4))
        improves = seed % 2

        def history(keys):
            def scenario(run):
                if run.index % 5 == 0:
                    run.jobs.append(Job("ios", "package", seconds))
                for key in keys if (run.index >= POINT) != improves else ():
                    changes[key](run)
            return History(JOBS, COUNT, scenario, seed=seed, project=project(seed))

        whole = history(chosen)
        feed(daemon, whole)
        answer = compare(daemon, "--at", whole.runs[POINT].sha[:8], repo=f"acme/p{seed}")
        assert answer["verdict"] == ("better" if improves else "worse")
        for side, runs in ("before", whole.runs[:POINT]), ("after", whole.runs[POINT:]):
            waits = [run.wait for run in runs]
            assert answer[side] == pytest.approx({
                "pushes": POINT, "mean_wait_seconds": mean(waits),
                "median_wait_seconds": median(waits), "pipelines": POINT, "cost": None,
                "runner_seconds": sum(run.runner_seconds for run in runs)})
        parts = {(part["kind"], part["job"]): part["seconds"] for part in answer["parts"]}
        for key in chosen:
            truth = (whole.wait - history(set(chosen) - {key}).wait) / POINT
            assert parts.pop(key) == pytest.approx(-truth if improves else truth, rel=0.15), seed
        assert max(map(abs, parts.values())) < 20, seed
    compare(daemon, "--window", "50h", repo="acme/*")


@pytest.mark.parametrize("seed", range(4))
def test_the_fix_of_a_slowdown_that_began_within_the_window_is_better(daemon, seed):
    def scenario(run):
        run["lint"].seconds += 300 * (60 <= run.index < 130)

    history = History(JOBS, 148, scenario, seed=seed)
    feed(daemon, history)
    answer = compare(daemon, "--at", history.runs[130].sha)
    assert answer["verdict"] == verdicts(answer, "duration")["lint"] == "better"


def test_a_job_that_overtakes_another_has_only_the_wait_that_it_adds(daemon):
    history = History(JOBS, COUNT, since(POINT, setting("lint", seconds=500)))
    feed(daemon, history)
    answer = compare(daemon, "--at", history.runs[POINT].sha)
    first, second = answer["parts"][:2]
    assert (first["kind"], first["job"], first["repo"]) == ("duration", "lint", REPO)
    assert first["seconds"] == pytest.approx(history.cost() / POINT, rel=0.15)
    assert abs(second["seconds"]) < 15
    assert verdicts(answer, "duration") == {
        "compile": "same", "unit": "same", "lint": "worse", "ship": "same"}


def test_projects_that_come_and_go_are_parts_too(daemon):
    feed(daemon, History(JOBS, 60, project=project(1)),
         History([Job("slow", seconds=3000)], 20, project=project(2), seed=2))
    answer = compare(daemon, "--window", "60h", repo="acme/*")
    first = answer["parts"][0]
    assert (first["kind"], first["repo"], first["job"]) == ("frequency", "acme/p2", None)


def test_did_my_fix_work(daemon):
    flaky = [Job("unit", "test", 300, flakiness=0.35, retries=9), Job("lint", "test", 100)]
    fixed = since(POINT, setting("unit", flakiness=0))
    long, short = (History(flaky, n, fixed, project=project(n)) for n in (COUNT, POINT + 3))
    feed(daemon, long, short)
    at = "--at", long.runs[POINT].sha
    answer = compare(daemon, *at, repo=f"acme/p{COUNT}")
    assert answer["verdict"] == "better"
    assert verdicts(answer, "flakes") == {"unit": "better", "lint": "same"}
    assert verdicts(answer, "duration") == {"unit": "same", "lint": "same"}
    early = compare(daemon, *at, repo=f"acme/p{POINT + 3}")
    assert (early["verdict"], verdicts(early, "flakes")["unit"]) == ("too_early", "too_early")
    text = daemon.ctl("compare", "--repo", f"acme/p{COUNT}", *at).stdout
    assert "`unit` loses less to retries" in text and "better  `unit` flaked in" in text


def test_mistakes_are_named(daemon):
    feed(daemon, History(JOBS, 3))
    for flags, words in [([], "usage"), (["--repo", "no/such"], "no project"),
                         (["--repo", REPO, "--at", "abcdef012"], "no pipeline ran for commit"),
                         (["--repo", REPO, "--at", "soon"], '--at: "soon"'),
                         (["--repo", REPO, "--window", "0d"], '--window: "0d"')]:
        done = daemon.ctl("compare", *flags)
        assert done.returncode == 1 and words in done.stderr
    empty = json.loads(daemon.ctl("compare", "--repo", REPO, "--json").stdout)
    assert (empty["verdict"], empty["parts"], empty["before"]) == (
        "too_early", [], {"pushes": 0, "mean_wait_seconds": None, "median_wait_seconds": None,
                          "pipelines": 0, "runner_seconds": 0, "cost": None})


def test_the_api_and_the_pages_give_the_same(start_daemon):
    daemon = start_daemon(receiver=RECEIVER, web=WEB)
    history = History(JOBS, scenario=since(56, setting("unit", seconds=600)), **FOUR_WEEKS)
    feed(daemon, history)
    sha, path = history.runs[56].sha, f"/api/v1/compare?repo={REPO}"
    assert json.loads(get(daemon, f"{path}&at={sha}&window=3d").text) == compare(
        daemon, "--at", sha, "--window", "3d")
    assert [get(daemon, each).status for each in (
        "/api/v1/compare", f"{path}&window=x", f"{path}&at=abcdef012")] == [400, 400, 404]
    assert "<code>unit</code> takes longer." in get(daemon, "/?since=2020-01-01").text


def test_the_report_opens_with_it_and_repeats_no_finding(daemon):
    feed(daemon, History(JOBS, scenario=since(56, setting("unit", seconds=600)), **FOUR_WEEKS),
         History(JOBS, scenario=since(56, setting(queue=100)), project=project(1), **FOUR_WEEKS))
    assert sorted(each["cause"] for each in report(daemon)["findings"]) == ["runners", "slower"]
    flags = "report", "--since", "2020-01-01", "--repo", REPO
    text = " ".join(daemon.ctl(*flags).stdout.split("OVERVIEW")[0].split())
    assert "in the 14 days before (+" in text and "is that `unit` takes longer." in text
    assert "<code>unit</code> takes longer." in daemon.ctl(*flags, "--html").stdout


def test_a_large_part_with_no_finding_becomes_one(daemon):
    def scenario(run):
        if run.index % 8 < (2 if run.index < 112 else 5):
            run.jobs.append(Job("ios", "package", 1500))

    feed(daemon, History(JOBS, 224, scenario, every=3 * HOUR))
    found, = report(daemon)["findings"]
    assert (found["cause"], found["job"], found["ongoing"]) == ("shape", "ios", True)
    assert "`ios` runs for more of the pushes" in found["text"]
    assert found["metric"] == "frequency" and 0 < found["before"] < found["after"] <= 1
    assert (found["commit"], found["confidence"]) == (None, None)
    assert found["wait_seconds"] == pytest.approx(42 * 1506, rel=0.15)


def test_steady_noise_gives_no_finding(daemon):
    def scenario(run):
        setting(noise=0.4, queue=30, queue_noise=1.2)(run)
        if run.chance("ios") < 0.3:
            run.jobs.append(Job("ios", "package", 1500))

    feed(daemon, *(History(JOBS[:2], scenario=scenario, seed=seed, project=project(seed),
                           **FOUR_WEEKS) for seed in range(6)))
    assert report(daemon)["findings"] == []


@pytest.mark.shared
def test_a_broken_path_filter_is_frequency(start_daemon):
    daemon = real_github.feed(start_daemon(**real_github.CONFIG),
                              real_github.case("path-filter-breaks"))
    shas = daemon.rows("SELECT sha FROM pipelines WHERE ref = 'main' GROUP BY sha"
                       " ORDER BY min(created)")
    answer = compare(daemon, "--at", shas[40][0], repo="*/*")
    first = answer["parts"][0]
    assert (answer["verdict"], first["kind"]) == ("worse", "frequency")
    assert "ios" in first["workflow"]
    assert first["seconds"] == pytest.approx(
        answer["after"]["mean_wait_seconds"] - answer["before"]["mean_wait_seconds"], rel=0.15)
