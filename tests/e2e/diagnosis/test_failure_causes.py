"""Why GitHub's jobs failed, where GitHub says only `failure` or `cancelled`."""

import random
import time

import pytest

from harness import github, payloads, real_github

HOUR, DAY = 3600, 86400
REPO = github.repository("acme/shop")
STEPS = ("Set up job", "Run actions/checkout@v4", "Run tests")


def sha(number):
    return f"{number + 1:07x}".ljust(40, "0")


class Story:
    """A repository's deliveries. Times are seconds after the start, which is `days` ago."""

    def __init__(self, days):
        self.start = int(time.time() - payloads.EPOCH - days * DAY)
        self.random, self.bodies = random.Random(days), []

    def job(self, name="test", after=0, seconds=None, ends="success", step=2, runner=None):
        """It ends as `ends` at STEPS[step]. With `lost`, that step stays in progress."""
        return (name, after, seconds or self.random.randint(280, 320), ends, step,
                runner or f"runner-{self.random.randrange(6)}")

    def run(self, at, commit, jobs, again=None, **fields):
        """`again` is the run that this one repeats."""
        at += self.start
        endings = {job[3] for job in jobs}
        conclusion = ("failure" if endings & {"failure", "lost"} else
                      "cancelled" if "cancelled" in endings else "success")
        if again:
            fields.update(id=again["id"], attempt=2, started=at)
        run = github.run(created=again["at"] if again else at, conclusion=conclusion, repo=REPO,
                         ended=at + max(job[1] + job[2] for job in jobs) + 4, sha=sha(commit),
                         **fields)
        self.bodies += github.hooks(run, [self._job(run, at, *job) for job in jobs], REPO)
        return {"id": run["id"], "at": at}

    @staticmethod
    def _job(run, at, name, after, seconds, ends, last, runner):
        begun = at + after + 3
        steps = [github.step(STEPS[n], begun + n, begun + n + 1) for n in range(last)]
        steps.append(github.step(STEPS[last], begun + last, begun + seconds, ends))
        if ends == "lost":
            steps[-1].update(status="in_progress", conclusion=None, completed_at=None)
        return github.job(run, name, at + after, begun, begun + seconds,
                          "failure" if ends == "lost" else ends, steps, runner_name=runner)


def pull(number):
    return {"event": "pull_request", "branch": f"topic-{number}", "pull": number + 1}


def entry(number, base):
    return {"event": "merge_group", "branch": f"gh-readonly-queue/main/pr-{number + 1}-{sha(base)}"}


@pytest.fixture
def findings(start_daemon, sink):
    daemon = start_daemon(sink, **real_github.CONFIG)

    def of(bodies, *causes):
        found = real_github.report(real_github.feed(daemon, bodies))["findings"]
        assert [each["cause"] for each in found] == list(causes), [each["text"] for each in found]
        return found[0] if found else None
    return of


def nightly_story(nights):
    story = Story(20)
    for day in range(20):
        for n in range(3):
            story.run(day * DAY + n * HOUR, 3 * day + n, [story.job()])
        if day < nights:
            story.run(day * DAY + 9 * HOUR, 3 * day + 2,
                      [story.job(ends="failure" if day >= 8 else "success")],
                      event="schedule", name="Nightly", file="nightly.yml")
    return story


def test_a_red_nightly_has_no_wait_and_the_commits_of_a_day(findings):
    broken = findings(nightly_story(20).bodies, "broken")
    assert (broken["workflow"], broken["wait_seconds"]) == ("nightly.yml", 0)
    assert broken["ongoing"] and broken["confidence"] <= 1 / 3
    assert [n for n in range(24, 60) if sha(n) in str(broken["commits"])] == [24, 25, 26]
    assert "Revert" not in broken["advice"] and "`Run tests`" in broken["advice"]


def test_a_red_nightly_is_not_sure_of_the_only_commit_of_its_day(findings):
    story = Story(20)
    for day in range(20):
        story.run(day * DAY, day, [story.job()])
        story.run(day * DAY + 9 * HOUR, day,
                  [story.job(ends="failure" if day >= 12 else "success")],
                  event="schedule", name="Nightly", file="nightly.yml")

    broken = findings(story.bodies, "broken")
    assert broken["commit"] == sha(12) and broken["confidence"] <= 0.5
    assert "author" not in broken and "earlier one" not in broken["text"]


def test_where_reds_are_common_the_range_has_the_second_red_too(findings):
    story = Story(20)
    for n in range(76):
        red = n >= 60 or n % 4 == 2
        story.run(n * 6 * HOUR, n, [story.job(ends="failure" if red else "success")])

    broken = findings(story.bodies, "broken")
    assert broken["commits"] == [sha(60), sha(61)] and broken["confidence"] < 0.8


def test_a_nightly_that_was_deleted_while_red_is_over(findings):
    assert not findings(nightly_story(14).bodies, "broken")["ongoing"]


@pytest.mark.parametrize("deleted", [True, False])
def test_a_red_workflow_is_over_when_pushes_go_on_without_it(findings, deleted):
    story = Story(10)
    for n in range(40):
        story.run(n * 6 * HOUR, n, [story.job()], **({} if deleted or n < 25 else pull(n)))
        if n < 25:
            story.run(n * 6 * HOUR, n, [story.job(ends="failure" if n >= 20 else "success")],
                      name="Docs", file="docs.yml")

    broken = findings(story.bodies, "broken", *["shape"] * deleted)
    assert (broken["commit"], broken["ongoing"]) == (sha(20), not deleted)
    assert 0.8 <= broken["confidence"] < 1
    assert ("Revert" in broken["advice"]) == (not deleted)


def test_a_job_that_repeats_a_flake_is_not_flaky(findings):
    story = Story(10)

    def jobs(ends):
        test = story.job(ends=ends)
        return [test, story.job("all-green", test[2] + 4, 5, ends)]

    for n in range(40):
        first = story.run(n * 5 * HOUR, n, jobs("failure" if n % 7 == 3 else "success"), **pull(n))
        if n % 7 == 3:
            story.run(n * 5 * HOUR + 900, n, jobs("success"), first, **pull(n))

    flaky = findings(story.bodies, "flaky")
    assert flaky["jobs"] == ["test"] and "`Run tests`" in flaky["advice"]
    assert flaky["wait_seconds"] == pytest.approx(6 * 300, rel=0.1)


def test_the_start_of_flakes_is_a_range(findings):
    story = Story(12)
    for n in range(70):
        flakes = n >= 42 and n % 2 == 0
        first = story.run(n * 4 * HOUR, n, [story.job(ends="failure" if flakes else "success")])
        if flakes:
            story.run(n * 4 * HOUR + 900, n, [story.job()], first)

    flaky = findings(story.bodies, "flaky")
    assert 0.3 < flaky["confidence"] < 0.6
    assert all(sha(n) in str(flaky["commits"]) for n in (40, 41, 42))


@pytest.mark.parametrize("cause", ["flake", "own fault", "the entry ahead"])
def test_an_ejection_is_a_flake_if_the_same_code_then_merges(findings, cause):
    story = Story(10)
    for n in range(30):
        at = n * 7 * HOUR
        story.run(at, n, [story.job()], **pull(n))
        if n % 6 == 2:
            if cause == "the entry ahead":
                story.run(at + HOUR - 60, 400 + n, [story.job(ends="failure")], **entry(50 + n, n))
            story.run(at + HOUR, 100 + n, [story.job(ends="failure")], **entry(n, 400 + n))
            if cause == "own fault":
                story.run(at + 2 * HOUR, 200 + n, [story.job()], **pull(n))
        story.run(at + 3 * HOUR, 300 + n, [story.job()], **entry(n, n))

    flaky = findings(story.bodies, *["flaky"] * (cause == "flake"))
    assert not flaky or flaky["wait_seconds"] == pytest.approx(5 * 300, rel=0.1)


@pytest.mark.parametrize("ends, step, retried", [
    ("failure", 1, True), ("failure", 1, False), ("lost", 2, True), ("failure", 2, True)])
def test_one_bad_runner_of_six_is_named(findings, ends, step, retried):
    story = Story(10)
    for n in range(54):
        bad = n % 6 == 4 and n != 22
        job = story.job(runner=f"runner-{n % 6}", **({"ends": ends, "step": step} if bad else {}))
        first = story.run(n * 4 * HOUR, n, [job], **pull(n))
        if bad and retried:
            story.run(n * 4 * HOUR + 900, n, [story.job(runner=f"runner-{n % 4}")], first,
                      **pull(n))

    found = findings(story.bodies, "infrastructure")
    assert found["runners"] == ["runner-4"] and "`runner-4`" in found["advice"]
    assert f"`{STEPS[step]}`" in found["detail"]


def test_a_commit_that_breaks_the_setup_is_no_fault_of_the_runners(findings):
    story = Story(5)
    for n in range(28):
        story.run(n * 4 * HOUR, n, [story.job(ends="failure", step=0) if n >= 20 else story.job()])
    assert "`Set up job`" in findings(story.bodies, "broken")["advice"]


@pytest.mark.parametrize("minutes", [8, 12, 360])
def test_a_job_that_is_cancelled_at_its_timeout_hangs(findings, minutes):
    story = Story(14)
    for n in range(40):
        job = story.job(seconds=60 * minutes + n % 17, ends="cancelled") if n % 9 == 5 else (
            story.job(seconds=20 + 5 * n, ends="cancelled") if n % 9 == 1 else story.job())
        story.run(n * 8 * HOUR, n, [job], **pull(n))

    hang = findings(story.bodies, "hang")
    assert "`Run tests`" in hang["advice"]
    assert hang["wait_seconds"] == pytest.approx(4 * (60 * minutes - 300), rel=0.1)


@pytest.mark.parametrize("longer, causes", [(22, []), (38, ["hang"])], ids=["meanwhile", "later"])
def test_no_pass_outlasts_a_timeout(findings, longer, causes):
    story = Story(14)
    for n in range(40):
        job = story.job(seconds=470 + n, ends="cancelled") if n in (5, 17, 29) else (
            story.job(seconds=900 if n == longer else None))
        story.run(n * 8 * HOUR, n, [job], **pull(n))
    findings(story.bodies, *causes)


def test_a_job_that_a_newer_push_cancels_does_not_hang(findings):
    story = Story(10)
    for n in range(30):
        if n % 5 == 2:
            story.run(n * 7 * HOUR - 298, 100 + n,
                      [story.job(seconds=300 + n % 3, ends="cancelled")], **pull(n))
        story.run(n * 7 * HOUR, n, [story.job(seconds=35 + n % 4)], **pull(n))
    findings(story.bodies)


@pytest.mark.shared
@pytest.mark.parametrize("case, cause, key, value", [
    ("gate-job-hides-flake", "flaky", "wait_seconds", pytest.approx(7200, rel=0.15)),
    ("lost-runner-called-flaky", "infrastructure", "runners", ["r3"]),
    ("timeouts-and-cancels-confused", "hang", "jobs", ["story"])])
def test_the_shared_cases(findings, case, cause, key, value):
    assert findings(real_github.case(case), cause)[key] == value
