"""`show`, `compare` and the report agree on what a push is, how long it took and how it ended."""

import json
import time

import pytest

from harness import buildkite, circleci, github, payloads, real_github
from harness.daemon import SECRET

HOME = github.repository()["html_url"]
GITLAB = f"{payloads.INSTANCE}/acme/shop/-"
APP = {"login": "release-please[bot]", "id": 9, "type": "Bot"}


def sha(number):
    return f"{number:040x}"


def now():
    return int(time.time()) - payloads.EPOCH


def pull(number, **fields):
    return {"branch": f"topic-{number}", "event": "pull_request", "pull": number, **fields}


def from_fork(owner, branch="patch-1"):
    return pull(None, branch=branch, fork=github.repository(f"{owner}/shop"))


def to_release(number):
    request = github.pull_request(number, f"topic-{number}")
    request["base"]["ref"] = "release"
    return pull(number, pull_requests=[request])


def run(commit, file, at, seconds, conclusion="success", jobs=None, **fields):
    """One workflow's hooks. `jobs` is {name: (seconds, conclusion)}. None is still running."""
    whole = github.run(None, at, at + seconds, conclusion, sha=sha(commit), name=file,
                       file=f"{file}.yml", **fields)
    if jobs is None:
        jobs = {file: (seconds, conclusion)} if conclusion in ("success", "failure") else {}
    return github.hooks(whole, [github.job(whole, name, at, at, at + took, result)
                                for name, (took, result) in jobs.items()])


def feed(daemon, *runs):
    return real_github.feed(daemon, [hook for hooks in runs for hook in hooks])


def show(daemon, page, home=HOME):
    return json.loads(daemon.ctl("show", "--json", f"{home}/{page}").stdout)


def overall(daemon, since="2020-01-01"):
    return real_github.report(daemon, "--since", since)["overall"]


def passed(daemon):
    return (overall(daemon)["push_wait_seconds"] or {"count": 0})["count"]


@pytest.fixture
def daemon(start_daemon):
    """Nobody waits for the workflow `preview`, or for the job `bench`."""
    return start_daemon(**real_github.CONFIG,
                        report={"ignore": [{"workflow": "preview.yml"}, {"job": "bench"}]})


# Each commit's wait, and the runs.
OVERLAPS = {
    "a newer push": ({1: 100, 2: 600}, [
        run(1, "test", 0, 600, **pull(7)), run(2, "test", 100, 600, **pull(7))]),
    "a late workflow of the older push": ({1: 100, 2: 600}, [
        run(1, "test", 0, 600, **pull(7)), run(2, "test", 100, 600, **pull(7)),
        run(1, "lint", 105, 60, **pull(7))]),
    "two forks' branches of one name": ({1: 600, 2: 600}, [
        run(1, "test", 0, 600, **from_fork("one")),
        run(2, "test", 100, 600, **from_fork("other"))]),
    "a long-lived branch": ({1: 600, 2: 600, 3: 50, 4: 50, 5: 50}, [
        run(1, "test", 0, 600, branch="release"), run(2, "test", 100, 600, branch="release"),
        *(run(n, "test", 1000, 50, **to_release(n)) for n in (3, 4, 5))]),
    "a newer commit that ran nothing": ({1: 600}, [
        run(1, "test", 0, 600, **pull(7)), run(2, "test", 100, 1, "skipped", **pull(7))]),
    "a newer commit that waits for approval": ({1: 600}, [
        run(1, "test", 0, 600, **pull(7)), run(2, "test", 100, 0, "action_required", **pull(7))]),
    "a newer commit that ran only an ignored workflow": ({1: 600}, [
        run(1, "test", 0, 600, **pull(7)), run(2, "preview", 100, 30, **pull(7))]),
    "a push workflow, and the next commit's pull request workflow": ({1: 30, 2: 600}, [
        run(1, "docs", 0, 30, branch="topic-7"), run(2, "test", 45, 600, **pull(7))]),
    "a bot's merges into a long-lived branch": ({1: 600, 2: 600, 3: 50, 4: 50, 5: 50}, [
        *(run(n, "test", 100 * n, 600, branch="release", actor=APP, triggering_actor=APP)
          for n in (1, 2)),
        *(run(n, "test", 1000, 50, **to_release(n)) for n in (3, 4, 5))]),
    "a workflow that took long to be skipped": ({1: 60}, [
        run(1, "lint", 0, 60, **pull(7)), run(1, "test", 0, 600, "skipped", **pull(7))]),
}


@pytest.mark.parametrize("waits, runs", OVERLAPS.values(), ids=OVERLAPS)
def test_a_wait_ends_alike(daemon, waits, runs):
    feed(daemon, *runs)
    assert overall(daemon)["wait_seconds"] == sum(waits.values())
    assert {n: show(daemon, f"commit/{sha(n)}")["wait_seconds"] for n in waits} == waits


@pytest.mark.parametrize("case", ["a late workflow of the older push",
                                  "a newer commit that waits for approval"])
def test_a_pull_request_gives_its_latest_commit(daemon, case):
    feed(daemon, *OVERLAPS[case][1])
    assert show(daemon, "pull/7") == show(daemon, f"commit/{sha(2)}")


def test_a_replaced_push_is_not_called_fast(daemon):
    feed(daemon, *(run(n, "test", 3600 * n, 600, **pull(n)) for n in range(1, 6)),
         run(8, "test", 36000, 600, **pull(7)), run(9, "test", 36100, 600, **pull(7)))
    assert show(daemon, f"commit/{sha(8)}")["summary"].startswith(
        "A newer push replaced it after 1m 40s, of the usual 10m 00s")
    assert "replaced" not in show(daemon, f"commit/{sha(9)}")["summary"]


LINT = run(1, "lint", 0, 60, **pull(7))
DOCS_FAIL = [run(n, "docs", n, 60, "failure", **pull(n)) for n in range(10, 15)]
# What `show` says of pull request 7, how many pushes the report counts as passed, and the runs.
RESULTS = {
    "an ignored workflow fails": ("success", 1, [
        LINT, run(1, "preview", 0, 900, "failure", **pull(7))]),
    "an ignored job fails": ("success", 1, [
        run(1, "ci", 0, 60, "failure", {"test": (60, "success"), "bench": (9, "failure")},
            **pull(7))]),
    "an ignored workflow runs": ("success", 1, [LINT, run(1, "preview", 0, 0, None, **pull(7))]),
    "a workflow that never passes runs": ("success", 1, [
        *DOCS_FAIL, LINT, run(1, "docs", 20, 0, None, **pull(7))]),
    "a failed workflow is then skipped": ("failure", 0, [
        LINT, run(1, "test", 0, 600, "failure", **pull(7)),
        run(1, "test", 900, 1, "skipped", **pull(7))]),
    "a passed workflow is then canceled before any job": ("success", 1, [
        LINT, run(1, "lint", 900, 1, "cancelled", **pull(7))]),
    "a workflow cannot start": ("error", 1, [
        LINT, run(1, "test", 0, 0, "startup_failure", **pull(7))]),
    "a bot's branch fails, and gets a label": ("failure", 0, [
        run(1, "test", 0, 600, "failure", **pull(7, branch="renovate/x")),
        run(1, "label", 3600, 5, **pull(7, branch="renovate/x"))]),
    "an App's branch fails, and a person labels it": ("failure", 1, [
        run(1, "test", 0, 600, "failure", **pull(7, actor=APP, triggering_actor=APP)),
        run(1, "label", 3600, 5, **pull(7))]),
}


@pytest.mark.parametrize("result, count, runs", RESULTS.values(), ids=RESULTS)
def test_which_workflows_decide_the_result(daemon, result, count, runs):
    feed(daemon, *runs)
    assert (show(daemon, "pull/7")["result"], passed(daemon)) == (result, count)


@pytest.mark.parametrize("jobs", [{}, {"bench": (0, None)}], ids=["no job", "an ignored job"])
def test_a_push_runs_while_a_workflow_has_only_begun(daemon, jobs):
    at = now() - 300
    feed(daemon, run(1, "lint", at, 60, branch="topic-7"),
         run(1, "test", at + 200, 0, None, jobs, **pull(7)))
    assert (show(daemon, "pull/7")["result"], passed(daemon)) == ("running", 0)


def test_a_commit_that_is_pushed_again_is_the_latest_push(daemon):
    at = now() - 9000
    feed(daemon, run(1, "test", at, 600, **pull(7)),
         run(2, "test", at + 3000, 600, "failure", **pull(7)),
         run(1, "test", at + 8900, 0, None, **pull(7)))
    assert show(daemon, "pull/7")["result"] == "running"


def test_a_check_that_never_passed_holds_nobody_up_however_long_ago_it_failed(daemon):
    later = 40 * 86400
    feed(daemon, *DOCS_FAIL, run(6, "test", later, 600),
         run(6, "docs", later, 86400, "cancelled", {"docs": (86400, "cancelled")}))
    assert show(daemon, f"commit/{sha(6)}")["wait_seconds"] == 600
    assert overall(daemon, github.stamp(later))["wait_seconds"] == 600


def test_such_a_check_is_listed_last_and_not_called_new(daemon):
    feed(daemon, *DOCS_FAIL, run(1, "docs", 99, 60, "failure", **pull(7)),
         run(1, "test", 99, 60, "failure", **pull(7)), run(2, "test", 99, 60, **pull(14)),
         run(2, "docs", 99, 60, "failure", **pull(14)))
    assert [each["job"] for each in show(daemon, "pull/7")["failures"]] == ["test", "docs"]
    assert "Nobody waits for this check." in show(daemon, "pull/14")["summary"]


def test_an_ignored_job_that_always_fails_does_not_hide_its_workflow(daemon):
    for n in range(1, 9):
        jobs = {"test": (600, "failure" if n == 8 else "success"), "bench": (30, "failure")}
        feed(daemon, run(n, "lint", 7200 * n, 60, **pull(n)),
             run(n, "ci", 7200 * n, 600, "failure", jobs, **pull(n)))
    wait, shown = overall(daemon)["push_wait_seconds"], show(daemon, "pull/8")
    assert (wait["count"], wait["mean"]) == (7, 600)
    assert (shown["result"], shown["usual_seconds"]) == ("failure", 600)


@pytest.mark.parametrize("test, preview, added", [(900, 3000, {"test": 300}), (600, 4000, {})])
def test_an_ignored_workflow_has_no_part_in_the_extra_wait(daemon, test, preview, added):
    for n in range(1, 7):
        feed(daemon, run(n, "test", 7200 * n, 600 if n < 6 else test, **pull(n)),
             run(n, "preview", 7200 * n, 3000 if n < 6 else preview, **pull(n)))
    jobs = show(daemon, "pull/6")["jobs"]
    assert {job["job"]: job["added_seconds"] for job in jobs if job["added_seconds"]} == added


def test_an_ignored_workflows_own_run_is_compared_with_its_usual(daemon):
    runs = [run(n, "preview", 7200 * n, 300) for n in range(1, 6)]
    feed(daemon, *runs)
    shown = show(daemon, f"actions/runs/{runs[-1][-1]['workflow_run']['id']}")
    assert (shown["wait_seconds"], shown["usual_seconds"]) == (300, 300)


def test_a_broken_long_lived_branch_is_not_the_authors_fault(daemon):
    for n in range(1, 11):
        feed(daemon, run(n, "test", 3600 * n, 600),
             run(100 + n, "test", 3600 * n, 600, "success" if n < 7 else "failure",
                 branch="release"))
    feed(daemon, *(run(200 + n, "test", 3600 * n, 600, **to_release(n)) for n in (1, 2, 3)),
         run(300, "test", 3600 * 11, 600, "failure", **to_release(7)),
         run(301, "test", 3600 * 11, 600, "failure", **pull(8)))
    for page in "pull/7", f"commit/{sha(110)}":
        shown = show(daemon, page)
        assert shown["failures"][0]["blame"] == "default_branch"
        assert "It already failed on `release`." in shown["summary"]
    assert show(daemon, "pull/8")["failures"][0]["blame"] == "new"


def test_a_pull_requests_push_workflow_is_compared_with_its_target_too(daemon):
    feed(daemon, run(1, "test", 0, 600), run(2, "test", 0, 600, "failure", branch="release"),
         run(3, "test", 3600, 600, "failure", branch="topic-7"),
         run(3, "test", 3601, 600, "failure", **to_release(7)))
    assert [each["blame"] for each in show(daemon, "pull/7")["failures"]] == ["default_branch"] * 2


def test_a_long_lived_branch_and_its_own_pull_request_each_have_a_push(daemon):
    feed(daemon, *(run(n, "test", 0, 50, **to_release(n)) for n in (3, 4, 5)),
         run(1, "build", 1000, 900, "failure", branch="release"),
         run(1, "test", 1001, 600, **pull(7, branch="release")))
    assert [show(daemon, page)["wait_seconds"] for page in (f"commit/{sha(1)}", "pull/7")] == [
        900, 600]
    assert overall(daemon)["wait_seconds"] == 150 + 900 + 600


def test_an_ignored_job_whose_failure_stops_the_real_check_fails_the_push(daemon):
    for n in range(1, 5):
        at = 3600 * n
        whole = github.run(None, at, at + 610, sha=sha(n), **pull(n))
        feed(daemon, github.hooks(whole, [github.job(whole, "bench", at, at, at + 10),
                                          github.job(whole, "lint", at, at, at + 20),
                                          github.job(whole, "test", at + 10, at + 10, at + 610)]))
    feed(daemon, run(7, "ci", 90000, 20, "failure",
                     {"lint": (20, "success"), "bench": (9, "failure")}, **pull(7)))
    assert (show(daemon, "pull/7")["result"], passed(daemon)) == ("failure", 4)


def test_an_ignored_job_ejects_nothing_from_the_merge_queue(daemon):
    jobs = {"test": (300, "success"), "bench": (60, "failure")}
    feed(daemon, run(1, "ci", 0, 300, "failure", jobs, event="merge_group",
                     branch=f"gh-readonly-queue/main/pr-7-{sha(2)}"))
    queue = real_github.report(daemon, "--since", "2020-01-01")["merge_queue"]
    assert (queue["entries"], queue["ejected"]) == (1, 0)


def test_a_forks_main_does_not_date_a_commit(daemon):
    feed(daemon, run(1, "test", 0, 600), run(2, "test", 1000, 900, **from_fork("one", "main")),
         run(3, "test", 2000, 600), run(2, "test", 3000, 900))
    compared = daemon.ctl("compare", "--repo", "acme/shop", "--at", sha(2), "--json").stdout
    assert json.loads(compared)["after"]["pushes"] == 1


def on_gitlab(commit, at, seconds, status="success", ref="main", request=None, target="main"):
    """A Pipeline Hook with the one job `unit`. `request` is a merge request's number."""
    end = None if status == "running" else at + seconds
    unit = payloads.job("unit", status, at, end, 0, created_at=payloads.stamp(at))
    hook = payloads.pipeline([unit], status, at, end, sha=sha(commit), ref=ref,
                             source="merge_request_event" if request else "push")
    hook["commit"]["id"] = sha(commit)
    if request:
        hook["merge_request"] = {
            "id": 1000 + request, "iid": request, "title": "Fix", "source_branch": ref,
            "source_project_id": 42, "target_branch": target, "target_project_id": 42,
            "state": "opened", "url": f"{GITLAB}/merge_requests/{request}"}
    return hook


def test_two_merge_requests_of_one_branch_are_two_pushes_and_no_flake(daemon):
    for commit, at in (1, 0), (2, 100):
        daemon.store(on_gitlab(commit, at, 600, "failed", "fix", 7, "release"))
        daemon.store(on_gitlab(commit, at + 1, 600, "success", "fix", 8))
    answer = real_github.report(daemon, "--since", "2020-01-01")
    assert (answer["pushes"], answer["overall"]["wait_seconds"]) == (4, 1400)
    assert [row["flakes"] for row in answer["rows"]] == [0]
    assert [show(daemon, f"merge_requests/{n}", GITLAB)["result"] for n in (7, 8)] == [
        "failure", "success"]


def test_a_merged_results_pipeline_belongs_to_the_push_of_its_branch(daemon):
    for commit, at in (1, 0), (2, 30), (3, 7200):
        daemon.store(on_gitlab(commit, at, 600, ref="fix"))
        daemon.store(on_gitlab(100 + commit, at + 2, 600, ref="fix", request=7))
    answer = real_github.report(daemon, "--since", "2020-01-01")
    assert (answer["pushes"], answer["overall"]["wait_seconds"]) == (3, 30 + 602 + 602)
    assert show(daemon, f"commit/{sha(3)}", GITLAB)["wait_seconds"] == 602


def test_a_pipeline_that_cancels_a_branchs_is_of_a_newer_push(daemon):
    daemon.store(on_gitlab(1, 0, 50, "canceled", "fix"))
    daemon.store(on_gitlab(2, 50, 600, ref="fix", request=7))
    assert (show(daemon, "merge_requests/7", GITLAB)["result"], passed(daemon)) == ("success", 1)


def test_a_manual_job_after_a_newer_push_does_not_make_a_push_replaced(daemon):
    hook = on_gitlab(1, 0, 600, ref="fix", request=7)
    hook["builds"].append(payloads.job("stop_review", "success", 9000, 9010, 0, manual=True,
                                       when="manual", allow_failure=True))
    daemon.store(hook)
    daemon.store(on_gitlab(2, 5000, 600, ref="fix", request=7))
    assert show(daemon, f"commit/{sha(1)}", GITLAB)["summary"].startswith("It took 10m 00s")


def test_a_parent_whose_child_runs_belongs_to_its_push(daemon):
    at = now() - 300
    parent = {**on_gitlab(1, at + 1, 0, "running", "fix", 7), "builds": []}
    daemon.store(on_gitlab(1, at, 60, ref="fix"))
    daemon.post(parent)
    daemon.post(payloads.downstream(on_gitlab(1, at + 2, 0, "running", "fix", 7), parent))
    assert show(daemon, "merge_requests/7", GITLAB)["result"] == "running"


def test_a_flake_that_spans_two_pipelines_is_known_beyond_the_usual_ones(daemon):
    daemon.store(on_gitlab(1, 2700, 100, "failed"))
    for n in range(1, 31):
        daemon.store(on_gitlab(n, 3600 * n, 600))
    daemon.store(on_gitlab(99, 3600 * 31, 100, "failed", "fix", 7))
    assert show(daemon, "merge_requests/7", GITLAB)["failures"][0]["blame"] == "flaky"


def start_for(start_daemon, system, hooks):
    name = system.__name__.rpartition(".")[2]
    daemon = start_daemon(receivers={name: {"endpoint": "127.0.0.1:0", "secret": SECRET}},
                          service={"pipelines": {"traces": {"receivers": ["gitlab", name]}}})
    assert {system.deliver(daemon, hook, SECRET).status for hook in hooks} == {200}
    return daemon


def test_a_circleci_workflow_that_is_known_only_by_a_job_belongs_to_its_push(start_daemon):
    at = now() - 300
    lint, build = (circleci.workflow_hook("acme/shop", 1, sha(1), "fix", at, at + 60, "success",
                                          name, 0) for name in ("lint", "build"))
    shown = show(start_for(start_daemon, circleci, [
        circleci.job_hook(lint, "lint", at, at + 60, "success"), lint,
        circleci.job_hook(build, "unit", at, at + 200, "failed")]), f"commit/{sha(1)}")
    assert (shown["result"], [each["job"] for each in shown["failures"]]) == ("running", ["unit"])


def test_a_push_in_which_nothing_has_run_has_a_usual(start_daemon):
    def build(number, seconds, state, jobs, **more):
        return buildkite.hooks(buildkite.build(
            jobs, number, state, 3600 * number, 3600 * number + seconds, commit=sha(number),
            branch=f"b{number}", pull_request={"id": str(number), "base": "main"}, **more))

    builds = [build(n, 600, "passed", [buildkite.job("test", 3600 * n, 3600 * n, 3600 * n + 600)])
              for n in range(1, 5)]
    builds.append(build(7, 1, "blocked", [], blocked=True, blocked_state="passed"))
    daemon = start_for(start_daemon, buildkite, [hook for hooks in builds for hook in hooks])
    assert show(daemon, "pull/7")["usual_seconds"] == 600
