"""The causes `slower` and `cache`, in simulated histories whose truth is known."""

import pytest

from harness import payloads, real
from harness.simulate import HOUR, RECEIVER, History, Job, feed, report

AT = 40


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(receiver=RECEIVER)


def jobs(**unit):
    return [Job("compile", "build", 120), Job("unit", "test", **{"seconds": 600, **unit}),
            Job("lint", "test", 60)]


def since(index, job="unit", **fields):
    def scenario(run):
        if run.index >= index:
            vars(run[job]).update(fields)
    return scenario


def findings(daemon, *histories):
    feed(daemon, *histories)
    return report(daemon)["findings"]


def assert_true_of(found, history, cause="slower", index=AT):
    assert (found["cause"], found["worse"]) == (cause, True)
    assert found["commit"] == history.first_on_main(index).sha
    assert found["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)
    assert found["runner_seconds"] == pytest.approx(history.runner_cost(), rel=0.25)


def test_renamed_and_slower(daemon):
    history = History(jobs(), 80, since(AT, name="specs", seconds=1080))
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert found["job"] == "specs" and found["ongoing"]
    assert "renamed from `unit`" in found["detail"]


def test_less_on_the_path_ranks_above_more_off_it(daemon):
    def scenario(run):
        run["lint"].seconds += 300 * (run.index >= 25)
        run["unit"].seconds += 120 * (run.index >= AT)

    history = History(jobs(noise=0.03), 80, scenario)
    first, second = findings(daemon, history)
    assert (first["job"], second["job"]) == ("unit", "lint")
    assert first["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)
    assert second["wait_seconds"] == 0 and "runner time only" in second["advice"]
    assert second["runner_seconds"] == pytest.approx(300 * 55, rel=0.1)


def test_all_shards_are_one_finding(daemon):
    history = History(jobs(shards=8, noise=0.12), 80, since(AT, seconds=780))
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert (found["job"], len(found["jobs"])) == ("unit", 8)
    assert found["text"].startswith("`unit` got")


def test_one_leg_stands_apart(daemon):
    legs = [Job(f"test: [ruby, 3.{n}]", seconds=300) for n in range(4)]
    history = History(legs, 80, since(AT, legs[2].name, seconds=600))
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert found["jobs"] == [legs[2].name]


def test_more_shards_are_no_change_of_speed(daemon):
    history = History(jobs(shards=4), 80, since(AT, shards=8, seconds=300))
    assert "slower" not in [each["cause"] for each in findings(daemon, history)]


def test_jobs_that_change_at_one_commit_are_one_finding(daemon):
    def scenario(run):
        for job in run.jobs:
            job.seconds *= 1.5 if run.index >= AT else 1

    history = History(jobs(), 80, scenario)
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert (found["job"], sorted(found["jobs"])) == ("unit", ["compile", "lint", "unit"])


@pytest.mark.parametrize("rates", [(1, 0), (0.95, 0.1)])
def test_cache_stops_hitting(daemon, rates):
    history = History(jobs(hit_rate=rates[0], miss_cost=300), 80, since(AT, hit_rate=rates[1]))
    found, = findings(daemon, history)
    assert_true_of(found, history, "cache")
    assert [each["label"] for each in found["evidence"]] == [
        "Hit rate of `deps` in `unit`", "Duration of `unit`"]


@pytest.mark.parametrize("runs", [61, 65, 75])
def test_runs_after_a_fix_do_not_raise_the_rate_of_a_cache_that_was_lost(daemon, runs):
    def scenario(run):
        run["compile"].hit_rate = 0 if 40 <= run.index < 55 else 0.95

    history = History([Job("compile", "build", 120, hit_rate=0.95, miss_cost=400),
                       Job("unit", "test", 300)], runs, scenario)
    assert "from 95% to 0%" in findings(daemon, history)[0]["text"]


def test_the_step_is_named(daemon):
    history = History(jobs(steps={"install": 100, "test": 200}), 80,
                      since(AT, steps={"install": 400, "test": 200}))
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert "step `install`" in found["detail"] and "step `install`" in found["advice"]


def spreading(index, over):
    def scenario(run):
        rebased = run.chance("rebased") < (run.index - index) / over
        if run.index >= index and (run.on_main or rebased):
            run["unit"].seconds = 900
    return scenario


def test_main_spreads_to_merge_requests(daemon):
    history = History(jobs(), 300, spreading(120, 60), merge_requests=0.7, every=HOUR)
    found, = findings(daemon, history)
    assert_true_of(found, history, index=120)


def test_merge_requests_speak_for_a_thin_main(daemon):
    history = History(jobs(), 300, spreading(150, 20), merge_requests=0.96, every=HOUR)
    assert sum(run.on_main for run in history.runs) < 20
    found, = findings(daemon, history)
    assert_true_of(found, history, index=150)


def test_merge_requests_alone_blame_no_commit(daemon):
    def scenario(run):
        run["unit"].seconds += 300 * (run.index >= 120 and not run.on_main)

    history = History(jobs(), 240, scenario, merge_requests=0.7, every=HOUR)
    found, = findings(daemon, history)
    assert (found["cause"], found["commit"]) == ("slower", None)
    assert found["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)


def test_an_episode_in_merge_requests_is_one_finding(daemon):
    def scenario(run):
        run["unit"].seconds += 600 * (120 <= run.index < 180 and not run.on_main)

    history = History(jobs(), 300, scenario, merge_requests=0.8, every=HOUR)
    found, = findings(daemon, history)
    assert (found["worse"], found["ongoing"], found["commit"]) == (True, False, None)
    assert found["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)


def test_a_slowdown_among_warm_and_cold_runs(daemon):
    def scenario(run):
        run["unit"].seconds *= (3 if run.chance("cold") < 0.5 else 1) * (1 + (run.index >= AT) / 4)

    history = History(jobs(noise=0.03), 80, scenario)
    steady = history.again(lambda run: setattr(
        run["unit"], "seconds", run["unit"].seconds / (1 + (run.index >= AT) / 4)))
    found, = findings(daemon, history)
    assert found["commit"] == history.runs[AT].sha
    assert found["wait_seconds"] == pytest.approx(history.wait - steady.wait, rel=0.25)


def test_a_cache_that_costs_nothing_claims_no_cost(daemon):
    found, = findings(daemon, History(jobs(hit_rate=1, miss_cost=0), 80, since(AT, hit_rate=0)))
    assert (found["cause"], found["wait_seconds"], found["runner_seconds"]) == ("cache", 0, 0)


def test_a_step_that_its_job_hides(daemon):
    history = History(jobs(steps={"install": 30}), 80, since(AT, steps={"install": 80}))
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert found["step"] == "install"


@pytest.mark.parametrize("seed", range(3))
def test_a_step_that_took_no_time_before(daemon, seed):
    history = History(jobs(seconds=900, steps={"install": 0.01}), 80,
                      since(AT, steps={"install": 70}), seed=seed)
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert found["step"] == "install" and found["confidence"] >= 0.8


def test_a_cache_is_lost_on_every_branch(daemon):
    history = History(jobs(hit_rate=0.9, miss_cost=300), 200, since(100, hit_rate=0),
                      merge_requests=0.6)
    found, = findings(daemon, history)
    assert found["cause"] == "cache" and history.first_on_main(100).sha in found["commits"]
    assert found["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)


def test_one_slow_merge_request_is_no_finding(daemon):
    def scenario(run):
        if run.index >= 120 and not run.on_main:
            run.branch, run["unit"].seconds = "experiment", 1200

    assert findings(daemon, History(jobs(), 180, scenario, merge_requests=0.7)) == []


def test_a_growing_share_of_slow_runs(daemon):
    def scenario(run):
        run["unit"].seconds += 600 * (run.index >= 150 and run.chance("slow") < 0.35)

    history = History(jobs(), 300, scenario)
    found, = findings(daemon, history)
    assert found["cause"] == "slower" and "share of `unit` runs" in found["text"]
    assert found["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)


def test_a_creep_blames_no_commit(daemon):
    history = History(jobs(), 150, lambda run: setattr(
        run["unit"], "seconds", 600 * 1.05 ** (run.day / 7)), every=10 * HOUR)
    found, = findings(daemon, history)
    assert (found["kind"], found["commit"]) == ("creep", None)
    assert found["wait_seconds"] == pytest.approx(history.cost(), rel=0.25)


def test_slow_and_then_mended(daemon):
    history = History(jobs(), 110, lambda run: setattr(
        run["unit"], "seconds", 900 if AT <= run.index < 75 else 600))
    slow, = findings(daemon, history)
    assert_true_of(slow, history)
    assert not slow["ongoing"]


def test_a_mended_cache_says_when(daemon):
    history = History(jobs(hit_rate=1, miss_cost=300), 110, lambda run: (
        setattr(run["unit"], "hit_rate", int(not AT <= run.index < 75))))
    slow, = findings(daemon, history)
    assert f"It ended on {payloads.stamp(history.runs[75].time)[:10]}" in slow["detail"]


def test_a_fix_that_goes_further_is_an_improvement_too(daemon):
    found = findings(daemon, History(jobs(), 110, lambda run: setattr(
        run["unit"], "seconds", 600 if run.index < AT else 900 if run.index < 75 else 300)))
    assert [(each["worse"], each["ongoing"]) for each in found] == [(True, False), (False, True)]


def test_a_move_to_smaller_runners_is_named(daemon):
    history = History(jobs(tag="large"), 80, since(AT, tag="linux", seconds=1000))
    found, = findings(daemon, history)
    assert_true_of(found, history)
    assert "moved from `large` to `linux` runners" in found["text"]
    assert "back to `large`" in found["advice"]


def test_a_shared_step_is_one_finding_with_the_whole_cost(daemon):
    def history(number):
        def scenario(run):
            run["unit"].steps["setup"] += 80 * (run.day >= 3.3)
        return History([Job("unit", seconds=100 + 120 * number, steps={"setup": 20})], 70, scenario,
                       seed=number, every=2 * HOUR + 300 * number,
                       project=payloads.project(f"acme/{number}", 100 + number))

    histories = list(map(history, range(7)))
    found, = findings(daemon, *histories)
    assert (found["step"], found["commit"], len(found["repos"])) == ("setup", None, 7)
    assert found["wait_seconds"] == pytest.approx(sum(each.cost() for each in histories), rel=0.15)


def test_commits_that_did_not_run_the_job_are_in_the_range(daemon):
    def scenario(run):
        since(AT + 2, seconds=1000)(run)
        if run.index % 4:
            run.remove("unit")

    history = History(jobs(), 140, scenario)
    found, = findings(daemon, history)
    assert found["commits"] == [run.sha for run in history.runs[AT + 1:AT + 5]]
    assert "one of 4 commits" in found["text"] and "author" not in found


def test_a_rename_places_a_change_that_noise_blurs(daemon):
    def scenario(run):
        if run.index >= AT:
            vars(run["unit"]).update(name="units", seconds=900)
        elif run.index == AT - 1:
            run["unit"].seconds = 850

    history = History(jobs(noise=0.1), 80, scenario)
    found, = findings(daemon, history)
    assert_true_of(found, history)


@pytest.mark.parametrize("apart", [0, 8], ids=["together", "days apart"])
def test_projects_that_slow_down_together_blame_no_commit(daemon, apart):
    def history(number):
        def scenario(run):
            for job in run.jobs if run.index >= 30 + number * apart else []:
                job.seconds *= 1.4
        return History(jobs(), 80, scenario, seed=number,
                       project=payloads.project(f"acme/{number}", 100 + number))

    found = findings(daemon, *map(history, range(3)))
    assert [each["commit"] is None for each in found] == ([False] * 3 if apart else [True])
    assert sorted(repo for each in found for repo in each["repos"]) == [
        f"acme/{number}" for number in range(3)]
    for whole in found:
        parts = [report(daemon, "--repo", repo)["findings"] for repo in whole["repos"]]
        assert {(each["id"], each["commit"]) for each, in parts} == {(whole["id"], whole["commit"])}
        assert sum(each["wait_seconds"] for each, in parts) == pytest.approx(whole["wait_seconds"])


def test_one_name_in_two_children(daemon):
    def scenario(run):
        run.jobs.remove(run["web" if run.index >= AT and run.index % 4 else "docs"])

    parents = [Job("api", child=[Job("test", seconds=600)]), Job("docs", seconds=30),
               Job("web", child=[Job("test", seconds=100)])]
    found = findings(daemon, History(parents, 80, scenario))
    assert "slower" not in [each["cause"] for each in found]


def test_one_path_on_two_instances(daemon):
    here = payloads.project()
    there = {**here, "web_url": f"https://other.example.com/{here['path_with_namespace']}"}
    first = History(jobs(), 40, project=here)
    second = History(jobs(seconds=1200), 40, project=there, seed=2, start=first.runs[-1].time)
    assert findings(daemon, first, second) == []


def test_a_moved_project_has_one_history(daemon):
    def scenario(run):
        run.project = payloads.project("acme/new" if run.index >= AT else "acme/old", 77)
        since(AT, seconds=900)(run)

    history = History(jobs(), 80, scenario)
    feed(daemon, history, threads=1)
    found, = report(daemon)["findings"]
    assert_true_of(found, history)
    assert found["repo"] == "acme/new"


def test_another_period_gives_the_same_commit_and_id(daemon):
    history = History(jobs(noise=0.15), 120, since(60, seconds=780), every=12 * HOUR)
    whole, = findings(daemon, history)
    for flag, index in [("--since", 30), ("--since", 56), ("--since", 80), ("--until", 110)]:
        part, = report(daemon, flag, payloads.stamp(history.runs[index].time)[:10])["findings"]
        assert part["id"] == whole["id"]
        assert flag == "--until" or (part["commit"], part["commits"]) == (
            whole["commit"], whole["commits"])


@pytest.mark.shared
def test_real_histories_blame_only_main_and_no_commit_twice(daemon):
    histories = [real.History(name) for name in real.names()]
    feed(daemon, *histories)
    blamed = [each["commit"] for each in report(daemon, "--limit", "100")["findings"]
              if each["cause"] == "slower" and each["commit"]]
    on_main = {run[0].sha for each in histories for run in each.runs if run[0].branch == "main"}
    assert blamed and set(blamed) <= on_main and len(set(blamed)) == len(blamed)
