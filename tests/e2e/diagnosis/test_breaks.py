"""Which commit a red branch is blamed on, when more happens than one job failing until its fix."""

import pytest

from harness import github, real_github

HOUR, DAY = 3600, 86400
APP = {"login": "mergify[bot]", "id": 9, "type": "Bot"}


def sha(number):
    return f"{number:04d}".ljust(40, "a")


def run(number, jobs, at=None, start=None, id=None, seconds=300, **fields):
    """`jobs` is {name: whether it fails, or its conclusion}. `start` is that of a re-run."""
    at = 2 * HOUR * number if at is None else at
    start = at if start is None else start
    jobs = {name: {False: "success", True: "failure"}.get(each, each)
            for name, each in jobs.items()}
    worst = next((each for each in jobs.values() if each != "success"), "success")
    whole = github.run(id, at, start + seconds, worst, sha=sha(number), started=start, **fields)
    return github.hooks(whole, [github.job(whole, name, start, start, start + seconds, each)
                                for name, each in jobs.items()])


def pull(number, target="main"):
    request = github.pull_request(number, f"topic-{number}")
    request["base"]["ref"] = target
    return {"branch": f"topic-{number}", "event": "pull_request", "pull_requests": [request]}


@pytest.fixture
def find(start_daemon):
    """Gives the findings of one cause in these runs, oldest first. `bench` is ignored."""
    def find(runs, cause="broken"):
        daemon = start_daemon(**real_github.CONFIG, report={"ignore": [{"job": "bench"}]})
        real_github.feed(daemon, [hook for hooks in runs for hook in hooks])
        findings = real_github.report(daemon, "--since", "2020-01-01")["findings"]
        return sorted((each for each in findings if each["cause"] == cause),
                      key=lambda each: each["commit"] or "")
    return find


def blames(findings):
    """Each one's commit, whether it is ongoing, and whether a revert is advised."""
    return [(each["commit"] and int(each["commit"][:4]), each["ongoing"],
             "Revert" in each["advice"]) for each in findings]


def monorepo(number, backend_fails):
    """Every fifth commit does not run `backend`."""
    return run(number, {"lint": False, **({} if number % 5 == 1 else {"backend": backend_fails})})


@pytest.mark.parametrize("last", [35, 36])
def test_a_pass_without_the_broken_job_is_no_fix(find, last):
    finding, = find(monorepo(n, n >= 30) for n in range(1, last + 1))
    assert blames([finding]) == [(30, True, True)]
    assert finding["wait_seconds"] == 4 * 2 * HOUR  # the branch was green from 31 to 32
    assert "without running it" in finding["detail"]


def test_a_commit_that_did_not_run_the_job_is_in_the_range(find):
    finding, = find(monorepo(n, n >= 32) for n in range(1, 36))
    assert finding["commits"] == [sha(31), sha(32)] and finding["confidence"] <= 0.5


def test_removing_a_job_that_always_ran_is_a_fix(find):
    runs = [run(n, {"lint": False, **({"e2e": n >= 30} if n < 34 else {})}) for n in range(1, 35)]
    assert blames(find(runs)) == [(30, False, False)]


def test_two_breaks_that_overlap_have_a_commit_each(find):
    runs = [run(n, {"lint": 30 <= n < 34, "test": n >= 33}) for n in range(1, 42)]
    assert blames(find(runs)) == [(30, False, False), (33, True, True)]


def test_a_mended_commit_is_not_to_be_reverted_for_a_stray_failure(find):
    runs = [run(n, {"lint": 30 <= n < 34, "test": n == 34}) for n in range(1, 35)]
    assert blames(find(runs)) == [(30, False, False)]


def test_jobs_that_fail_in_turn_accuse_nobody(find):
    finding, = find(run(n, {name: n >= 30 and n % 3 == k for k, name in enumerate("abc")})
                    for n in range(1, 34))
    assert finding["commits"] == [sha(n) for n in range(30, 34)] and finding["confidence"] < 0.3


BREAK = [run(n, {"test": n >= 30}, id=5000 + n) for n in range(1, 35)]
SCHEDULES = [run(n, {"test": False}, 2 * HOUR * n + 600, event="schedule") for n in range(1, 29)]
FAILED_SCHEDULE = run(29, {"test": True}, 59 * HOUR, event="schedule")


@pytest.mark.parametrize("more", [
    [run(29, {"test": True}, start=70 * HOUR, id=5029, attempt=2)],
    [run(30, {"test": False}, start=70 * HOUR, id=5030, attempt=2)],
    [*SCHEDULES, FAILED_SCHEDULE]],
    ids=["the last green is run again and fails", "the first red is run again and passes",
         "a schedule failed before the first red"])
def test_no_commit_is_accused_of_what_the_one_before_has_too(find, more):
    finding, = find(BREAK + more)
    assert blames([finding]) == [(None, True, False)] and "changed outside it" in finding["advice"]


@pytest.mark.parametrize("runs", [
    [*BREAK, FAILED_SCHEDULE],
    [*BREAK[:28], run(29, {"test": True}, id=5029),
     run(29, {"test": False}, start=58 * HOUR + 400, id=5029, attempt=2), *BREAK[29:]]],
    ids=["a schedule that has never passed", "a flake before the break"])
def test_other_failures_of_the_commit_before_excuse_nobody(find, runs):
    assert blames(find(runs)) == [(30, True, True)]


@pytest.mark.parametrize("test, bench, expected", [
    (range(36, 99), range(30, 99), [(36, True, True)]),
    (range(30, 99), range(99), [(30, True, True)]),
    (range(30, 35), range(33, 99), [(30, False, False)]),
    ((), range(30, 99), [])], ids=["first", "always", "after the fix", "alone"])
def test_an_ignored_job_breaks_nothing(find, test, bench, expected):
    findings = find(run(n, {"test": n in test, "bench": n in bench}) for n in range(1, 41))
    assert blames(findings) == expected and all(each["wait_seconds"] > 0 for each in findings)


def test_a_new_job_is_found_beside_an_ignored_one_that_always_fails(find):
    runs = [run(n, {"test": False, "bench": True, **({"scan": False} if n >= 30 else {})})
            for n in range(1, 60)]
    assert [each["commit"] for each in find(runs, "shape")] == [sha(30)]


def release(last, **fields):
    return [*(run(200 + n, {"test": False}, 60 * n, **pull(n, "release")) for n in (1, 2, 3)),
            *(run(n, {"test": 30 <= n < 35}, branch="release", **fields)
              for n in range(1, last + 1))]


def test_a_bots_merges_break_and_mend_a_long_lived_branch(find):
    assert blames(find(release(44, actor=APP, triggering_actor=APP))) == [(30, False, False)]


@pytest.mark.parametrize("later, ongoing", [(3, True), (100, False)])
def test_a_long_lived_branch_that_is_left_red_is_over_in_the_end(find, later, ongoing):
    runs = release(34) + [run(300 + n, {"test": False}, 3 * DAY + 6 * HOUR * n)
                          for n in range(later)]
    assert [each["ongoing"] for each in find(runs)] == [ongoing]


@pytest.mark.parametrize("fields", [pull(7), {"event": "workflow_dispatch", "branch": "try"}],
                         ids=["a pull request", "by hand"])
def test_hangs_that_the_default_branch_never_had_blame_no_commit(find, fields):
    runs = [run(n, {"test": False}) for n in range(1, 104)]
    runs += [run(500 + n, {"test": "timed_out"}, 200 * HOUR + 600 + 1900 * n, seconds=1800,
                 **fields) for n in range(2)]
    assert [each["commit"] for each in find(runs, "hang")] == [None]
