"""The report's findings about failures: hangs, flakes, the infrastructure and a broken main."""

import time

import pytest

from harness import github, payloads, real_github
from harness.failing import JOBS, FirstAttempt, added_wait, date, near, noisy, only
from harness.simulate import DAY, HOUR, RECEIVER, History, Job, feed, report


@pytest.fixture
def findings(start_daemon):
    """Feeds histories, and gives the findings."""
    daemon = start_daemon(receiver=RECEIVER)

    def of(*histories, args=()):
        feed(daemon, *histories)
        return report(daemon, *args)["findings"]
    return of


def test_ordinary_noise_is_no_finding(findings):
    def scenario(run):
        run["unit"].fails = run.chance("fails") < 0.02
        for index, fault in [(20, "flakiness"), (90, "flakiness"), (40, "infrastructure")]:
            if run.index == index:
                setattr(run["compile"], fault, FirstAttempt())

    assert findings(noisy(scenario, 150, merge_requests=0.3)) == []


@pytest.mark.parametrize("fault, cause", [
    ("flakiness", "flaky"), ("hangs", "hang"), ("infrastructure", "infrastructure")])
def test_an_episode_has_its_own_rate_and_needs_no_remedy(findings, fault, cause):
    def scenario(run):
        if 60 <= run.index < 72:
            setattr(run["unit"], fault, FirstAttempt())

    history = History([Job("unit", "test", 300, runners=(1,))], 700, scenario)
    found = only(findings(history), cause)
    first, last = date(history.runs[60])[:10], date(history.runs[71])[:10]
    rate = "50%" if cause == "infrastructure" else "100%"  # of attempts, or of pipelines
    assert f"0% before {first}, and {rate} from then until {last}." in found["detail"]
    assert not found["ongoing"]
    assert found["advice"].startswith("It has stopped")


# Hangs

def test_hangs_that_pass_on_retry_are_hangs_and_not_flakes(findings):
    def scenario(run):
        if run.index % 6 == 4:
            run["unit"].hangs = FirstAttempt()

    hang = only(findings(noisy(scenario)), "hang")
    assert (hang["job"], hang["commit"], hang["ongoing"]) == ("unit", None, True)
    assert hang["wait_seconds"] == pytest.approx(10 * HOUR, rel=0.05)
    assert hang["runner_seconds"] == pytest.approx(10 * HOUR, rel=0.05)
    assert "in 10 of 60 pipelines" in hang["text"] and "cut its timeout" in hang["advice"]


def test_a_few_hangs_after_a_long_calm_have_a_range_and_no_sure_commit(findings):
    def scenario(run):
        if run.index in (105, 118, 140):
            run["unit"].hangs = FirstAttempt()

    history = noisy(scenario, 150)
    hang = only(findings(history), "hang")
    assert {run.sha for run in history.runs[70:106]} <= set(hang["commits"])
    assert hang["commit"] == history.runs[105].sha
    assert hang["confidence"] < 0.1 and "an older cause" in hang["detail"]


def test_a_hang_that_is_not_retried_costs_its_excess(findings):
    def scenario(run):
        if run.index in (5, 9, 16, 20):
            vars(run["unit"]).update(hangs=1, retries=0, timeout=900)

    hang = only(findings(noisy(scenario, 70)), "hang")
    assert hang["wait_seconds"] == near(4 * (900 - 300))
    assert not hang["ongoing"]


@pytest.mark.parametrize("bunched", [True, False])
def test_cancellations_at_one_round_time_are_hangs(findings, bunched):
    def scenario(run):
        if run.index % 12 == 4:
            vars(run["unit"]).update(
                hangs=1, retries=0, timeout=HOUR + (run.index % 7 if bunched else 70 * run.index))

    history = noisy(scenario)
    for run in history.runs:
        for attempt in run.attempts:
            if attempt.reason == "job_execution_timeout":
                attempt.status, attempt.reason, run.pipeline.status = "canceled", None, "canceled"
    assert [each["cause"] for each in findings(history)] == ["hang"] * bunched


# Flakes

def test_shards_that_each_flake_now_and_then_are_one_finding(findings):
    history = noisy(jobs=[*JOBS, Job("rspec", "test", 400, shards=8, flakiness=0.02)], count=80)
    flaked = [run for run in history.runs if any(each.retried for each in run.attempts)]

    flaky = only(findings(history), "flaky")
    assert (flaky["job"], flaky["commit"]) == ("rspec", None)
    assert set(flaky["jobs"]) == {
        each.name for run in flaked for each in run.attempts if each.retried}
    assert f"in {len(flaked)} of 80 pipelines" in flaky["text"]
    assert flaky["wait_seconds"] == near(added_wait(history, flakiness=0))


def test_a_flake_off_the_critical_path_costs_only_runner_time(findings):
    history = noisy(lambda run: setattr(run["lint"], "flakiness", 0.2))

    flaky = only(findings(history), "flaky")
    assert flaky["wait_seconds"] < 1
    assert flaky["runner_seconds"] == near(sum(
        each.finished - each.started
        for run in history.runs for each in run.attempts if each.retried))


def test_a_job_that_flakes_less_than_it_did_is_still_flaky(findings):
    def scenario(run):
        if run.index < 30 or run.index % 10 == 0:
            run["unit"].flakiness = FirstAttempt()

    assert only(findings(History(JOBS[1:2], 100, scenario)), "flaky")["ongoing"]


def reruns(failing, rerun_of, **fields):
    """`unit` fails in some runs, and the runs in `rerun_of` repeat another's commit."""
    def scenario(run):
        run["unit"].fails = run.index in failing
        run.sha = f"{rerun_of.get(run.index, run.index) + 1:040x}"
        if run.index in rerun_of:
            vars(run).update(fields)
    return noisy(scenario)


SOME = [2, 15, 24, 33, 41, 54]


def test_a_pass_in_a_new_pipeline_makes_a_flake_that_costs_the_failed_one(findings):
    history = reruns(SOME, {n + 1: n for n in SOME})

    flaky = only(findings(history), "flaky")
    assert (flaky["job"], flaky["commit"]) == ("unit", None)
    assert flaky["wait_seconds"] == near(sum(history.runs[n].wait for n in SOME))
    assert "in 6 of 60 pipelines" in flaky["text"]


@pytest.mark.parametrize("history", [
    lambda: reruns([n + 1 for n in SOME], {n + 1: n for n in SOME}),
    lambda: reruns(SOME, {n + 1: n for n in SOME}, source="schedule"),
    lambda: reruns(SOME, {n + 1: n for n in SOME}, source="api"),
    lambda: reruns(SOME, {n + 1: n for n in SOME}, branch="topic", source="merge_request_event"),
    lambda: reruns(range(20, 26), {n + 6: n for n in range(20, 26)}),
], ids=["passed first", "scheduled", "other origin", "merge request", "outage"])
def test_not_every_pass_of_the_same_commit_makes_a_flake(findings, history):
    assert "flaky" not in [each["cause"] for each in findings(history())]


def test_flakiness_that_clearly_began_has_its_commit_in_range(findings):
    history = noisy(lambda run: setattr(run["unit"], "flakiness", 0.45 * (run.index >= 50)), 90)

    flaky = only(findings(history), "flaky")
    assert flaky["commit"] in [run.sha for run in history.runs[50:55]]
    assert history.runs[50].sha in str(flaky["commits"])


# Infrastructure

def test_one_bad_runner_is_one_finding_across_jobs_and_projects(findings):
    def scenario(run):
        for job in run.jobs:
            vars(job).update(infrastructure=0.3, bad_runners=(3,))

    histories = [noisy(scenario, 40, seed=n, project=payloads.project(f"acme/app{n}", 70 + n))
                 for n in (1, 2)]

    found = only(findings(*histories), "infrastructure")
    assert (found["runners"], found["commit"], found["ongoing"]) == (["linux-3"], None, True)
    assert "`linux-3`" in found["text"] and "2 projects" in found["detail"]
    assert found["wait_seconds"] == near(
        sum(added_wait(each, infrastructure=0) for each in histories))


def test_failures_on_all_runners_name_their_class(findings):
    history = noisy(lambda run: vars(run["unit"]).update(
        infrastructure=0.25, tag="large", runners=range(1, 30)))

    found = only(findings(history), "infrastructure")
    assert "`large` runners" in found["text"] and "Pause" not in found["advice"]
    assert found["wait_seconds"] == near(added_wait(history, infrastructure=0))


def test_a_bad_runner_that_was_removed_is_not_ongoing(findings):
    def scenario(run):
        for job in run.jobs:
            vars(job).update(infrastructure=0.6, bad_runners=(3,),
                             runners=(1, 2, 3, 4) if run.index < 30 else (1, 2, 4))

    assert not only(findings(noisy(scenario)), "infrastructure")["ongoing"]


# A broken default branch

def breaking(red, count=60, **options):
    def scenario(run):
        if run.index in red:
            vars(run["compile"]).update(fails=True, fails_after=0.3)
    return noisy(scenario, count, **options)


def time_red(history, first, last):
    return history.runs[last].pipeline.finished - history.runs[first].pipeline.finished


def test_early_failures_are_a_broken_main_and_no_speed_up(findings):
    history = breaking(range(30, 60))

    broken = only(findings(history), "broken")
    assert (broken["commit"], broken["jobs"]) == (history.runs[30].sha, ["compile"])
    assert broken["ongoing"] and broken["worse"]
    assert broken["wait_seconds"] == pytest.approx(time_red(history, 30, 59), abs=5)

    later = only(findings(args=["--since", date(history.runs[45])]), "broken")
    assert (later["id"], later["commit"]) == (broken["id"], broken["commit"])
    assert later["wait_seconds"] == near(time_red(history, 45, 59))


def test_a_break_outlasts_a_cancellation_and_spares_the_stray_failure_before_it(findings):
    history = breaking([n for n in range(8, 20) if n != 13])

    broken = only(findings(history), "broken")
    assert (broken["commit"], broken["ongoing"]) == (history.runs[8].sha, False)
    assert broken["wait_seconds"] == pytest.approx(time_red(history, 8, 20), abs=5)


def test_a_short_history_that_is_half_red_is_broken(findings):
    history = History(JOBS, 10, lambda run: setattr(run["unit"], "fails", run.index >= 5))
    assert only(findings(history), "broken")["commit"] == history.runs[5].sha


def test_chance_streaks_on_a_shaky_main_are_no_break(findings):
    history = noisy(lambda run: setattr(run["unit"], "fails", run.chance("red") < 0.4), 150)
    assert "x" * 4 in "".join("x" if run["unit"].fails else "." for run in history.runs)
    assert findings(history) == []


def test_a_failing_schedule_is_broken_with_no_wait(findings):
    def scenario(run):
        if run.index % 3 == 0:
            run.source, run["unit"].fails = "schedule", run.index >= 36

    broken = only(findings(History(JOBS, 60, scenario)), "broken")
    assert (broken["wait_seconds"], broken["ongoing"], broken["job"]) == (0, True, "unit")
    assert "scheduled" in broken["text"] and "Revert" not in broken["advice"]


def test_a_workflow_that_never_passed_has_no_wait_and_no_commit(findings):
    history = History(JOBS, 12, lambda run: setattr(run["unit"], "fails", True))
    broken = only(findings(history), "broken")
    assert (broken["wait_seconds"], broken["commit"]) == (0, None)


def test_runs_of_another_origin_neither_break_nor_mend(findings):
    def scenario(run):
        if run.index >= 20:
            run.source = "api" if run.index < 30 or run.index >= 40 else "push"
            run["unit"].fails = run.index < 40

    history = History(JOBS, 45, scenario)
    broken = only(findings(history), "broken")
    assert (broken["commit"], broken["ongoing"]) == (history.runs[30].sha, True)


def workflow_runs(conclusions, next_year=()):
    """A GitHub workflow's deliveries, with a run every hour until now."""
    repo = github.repository("acme/shop")
    for n, conclusion in enumerate(conclusions):
        at = time.time() - payloads.EPOCH - (len(conclusions) - n) * HOUR
        at += 365 * DAY * (n in next_year)
        run = github.run(n + 1, at, at + 70, conclusion, repo, branch="main", sha=f"{n + 1:040x}")
        jobs = [github.job(run, "unit", at, at + 5, at + 65, conclusion)]
        yield from github.hooks(run, jobs * (conclusion != "startup_failure"), repo)


@pytest.fixture
def github_findings(start_daemon, sink):
    daemon = start_daemon(sink, **real_github.CONFIG)
    return lambda bodies: real_github.report(real_github.feed(daemon, bodies))["findings"]


def test_a_run_dated_next_year_mends_nothing(github_findings):
    runs = workflow_runs(["success"] * 20 + ["failure"] * 6 + ["success"], next_year=[26])
    broken = only(github_findings(runs), "broken")
    assert (broken["commit"], broken["ongoing"]) == (f"{21:040x}", True)
    assert broken["wait_seconds"] == pytest.approx(5 * HOUR, abs=10)


def test_a_startup_failure_is_no_failure_of_a_script(github_findings):
    assert github_findings(workflow_runs(["success"] * 20 + ["startup_failure"] * 6)) == []


@pytest.mark.shared
@pytest.mark.parametrize("case", ["comment-runs-count-as-main", "dependabot-is-no-flake"])
def test_comments_and_bots_say_nothing_of_main(github_findings, case):
    assert github_findings(real_github.case(case)) == []


@pytest.mark.shared
def test_a_red_cron_has_no_wait(github_findings):
    broken = only(github_findings(real_github.case("red-cron-is-broken-main")), "broken")
    assert "upstream-canary" in broken["text"] and broken["wait_seconds"] == 0


@pytest.mark.shared
def test_a_workflow_that_runs_for_every_push_is_a_change_of_shape(github_findings):
    found = only(github_findings(real_github.case("path-filter-breaks")), "shape")
    assert "ios" in found["workflow"] and found["ongoing"] and found["wait_seconds"] > 30000


def test_failing_runners_break_no_commit(findings):
    def scenario(run):
        if 35 <= run.index < 45:
            vars(run["unit"]).update(infrastructure=1, retries=0)

    only(findings(noisy(scenario)), "infrastructure")


def test_many_ended_breaks_do_not_bury_the_report(findings):
    found = findings(breaking([n for n in range(200) if 15 <= n % 40 < 27], 200))
    assert [each["cause"] for each in found] == ["broken"] * 3
    assert len({each["id"] for each in found}) == 3
    assert "3 earlier breaks" in found[0]["text"]
