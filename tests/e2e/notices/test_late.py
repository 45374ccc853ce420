"""Notices of late jobs: one for each cause."""

import json
import os
import time

import pytest

from harness import real, rewind, simulate
from harness.chat import Webhook
from harness.payloads import EPOCH, job, pipeline, pipeline_id, project, stamp
from harness.wait import wait_until

FULL = bool(os.environ.get("PIPETRACE_FULL"))
MINUTE, HOUR, DAY = 60, 3600, 86400
NAMES = ["unit", "lint", "docs", "pack", "rspec 1/3", "rspec 2/3", "rspec 3/3"]


def ago(seconds):
    return int(time.time()) - EPOCH - seconds


def repo(number):
    return project(f"{'other' if number % 4 == 3 else 'acme'}/p{number}", 100 + number)


def passed(number, at, names=NAMES):
    return pipeline([job(name, started=at, finished=at + 60, queued=2) for name in names],
                    created=at - 2, finished=at + 60, in_project=repo(number))


def hanging(number, names, seconds=30 * MINUTE):
    return pipeline([job(name, "running", ago(seconds), None) for name in names], "running",
                    ago(seconds + 2), None, repo(number))


def waiting(number, names, seconds=20 * MINUTE):
    return pipeline([job(name, "pending", None, None, queued=seconds,
                         created_at=stamp(ago(seconds))) for name in names], "pending",
                    ago(seconds), None, repo(number))


def ended(hook, status):
    """A canceled job gets no runner if it had none."""
    hook["object_attributes"].update(status=status, finished_at=stamp(ago(0)))
    for build in hook["builds"]:
        build.update(status=status, finished_at=stamp(ago(0)))
        if status == "success" and not build["started_at"]:
            build.update(started_at=stamp(ago(60)), queued_duration=2)
    return hook


class Team:
    def __init__(self, start_daemon, make_sink, projects):
        self.all, self.other = make_sink(Webhook), make_sink(Webhook)
        self.daemon = start_daemon(notify={
            "interval": "1s", "webhook": self.all.config(events=["late"]),
            "webhook/other": self.other.config(events=["late"], projects=["other/*"])})
        for number in range(projects):
            for index in range(4):
                self.daemon.store(passed(number, ago(5 * DAY - index * HOUR)))

    def memo(self):
        return self.daemon.rows("SELECT body FROM memos WHERE key = 'late notify.webhook'")

    def see(self, *hooks, noted=True):
        """Has one look see all of these, and unless they change nothing, waits for it."""
        with self.daemon.frozen("analyst"):
            before = self.memo()
            for hook in hooks:
                assert self.daemon.post(hook).status == 200
            self.daemon.store(pipeline())  # its sync takes in the unfinished ones
        if noted:
            wait_until(lambda: self.memo() != before, "a look")
        return hooks

    def told(self, count, hook=None):
        """The notices, which arrive in order. One may be sent again, under its id."""
        def distinct():
            found = list({each["id"]: each for each in (hook or self.all).notices()}.values())
            return found if len(found) >= count else None
        return wait_until(distinct, f"{count} notices")

    def crash(self):
        self.daemon.kill_all()
        self.daemon.start()


@pytest.fixture
def team(start_daemon, make_sink):
    return lambda projects: Team(start_daemon, make_sink, projects)


def gist(notices):
    return [(each["job"]["state"], each["late_jobs"], each["late_projects"]) for each in notices]


def test_an_outage_is_one_message_and_the_next_is_another(team):
    team = team(4)
    first = team.see(*(waiting(number, NAMES[:2]) for number in range(3)))
    team.crash()
    # These are dropped, which is no recovery, and others take their place.
    team.see(*(ended(hook, "canceled") for hook in first), noted=False)
    time.sleep(1.5)
    rest = [hook for wave in range(2) for hook in team.see(
        *(waiting(number, NAMES[:5]) for number in range(3 + 20 * wave, 23 + 20 * wave)))]
    team.see(hanging(0, ["pack"]))
    team.see(*(ended(hook, "success") for hook in rest))
    team.see(hanging(0, ["pack"], DAY - HOUR), waiting(7, NAMES[:3], 50 * MINUTE))
    assert gist(team.told(2)) == [("queued", 6, 3), ("queued", 3, 1)]
    assert gist(team.told(2, team.other)) == [("queued", 25, 5), ("queued", 3, 1)]
    assert team.other.notices()[0]["job"]["repo"].startswith("other/")


def test_a_hang_is_told_once_with_its_shards_and_does_not_nag(team):
    team = team(2)
    hung, = team.see(hanging(0, NAMES[4:]))
    notice, = team.told(1)
    assert (notice["job"]["pipeline_id"], notice["job"]["usual_seconds"]) == (pipeline_id(hung), 60)
    team.crash()
    team.see(ended(hung, "canceled"))
    team.see(hanging(0, NAMES[5:6]), noted=False)
    time.sleep(1.5)
    team.see(hanging(1, ["unit"]))
    assert gist(team.told(2)) == [("running", 3, 1), ("running", 1, 1)]
    assert team.told(2)[1]["job"]["repo"] == "acme/p1"
    assert team.other.notices() == []


def test_jobs_that_hang_one_after_another_are_one_message(team):
    team = team(3)
    hung = [team.see(hanging(number, NAMES[:1 + number]))[0] for number in range(3)]
    team.see(*(ended(hook, "canceled") for hook in hung))
    team.see(hanging(2, NAMES[:3]))
    assert gist(team.told(2)) == [("running", 1, 1), ("running", 3, 1)]


def test_a_second_hang_is_its_own_cause_while_other_jobs_pass(team):
    team = team(2)
    team.see(hanging(0, ["unit"]))
    team.see(passed(0, ago(-2), ["lint"]), hanging(1, ["docs"]))
    assert [each["job"]["job"] for each in team.told(2)] == ["unit", "docs"]


def test_what_is_a_little_late_or_was_never_heard_to_end_is_no_news(team):
    team = team(3)
    team.see(hanging(0, ["unit"], 3 * DAY), waiting(0, ["lint"], 3 * DAY),
             hanging(0, ["docs"], 4 * MINUTE), waiting(0, ["pack"], 20 * MINUTE),
             waiting(1, ["unit"], HOUR), passed(1, ago(100)), hanging(2, ["lint"]))
    assert gist(team.told(1)) == [("running", 1, 1)]
    assert team.told(1)[0]["job"]["repo"] == "acme/p2"


def elsewhere(hook):
    """The same on another server."""
    host = hook["project"]["web_url"].split("/")[2]
    return json.loads(json.dumps(hook).replace(host, "other.example.org"))


def from_fork(hook):
    simulate.describe(hook, "patch-1", "f" * 40, "Use a larger runner")
    hook["object_attributes"]["source"] = "merge_request_event"
    hook["merge_request"]["source_project_id"] = 999
    return hook


def test_a_fork_is_no_news_and_hides_no_outage(team):
    team = team(2)
    team.see(from_fork(waiting(0, ["unit"], 3 * HOUR)), noted=False)
    time.sleep(1.5)
    team.see(elsewhere(waiting(5, NAMES[:2])))
    team.see(waiting(1, NAMES[:3]))
    assert [(each["job"]["repo"], each["late_jobs"]) for each in team.told(2)] == [
        ("acme/p5", 2), ("acme/p1", 3)]


def play(start_daemon, hooks):
    daemon = start_daemon()
    for hook in hooks:
        daemon.store(hook)
    return [(round((when - EPOCH) / HOUR), notice["job"]["state"])
            for when, notice in rewind.late_notices(daemon, 5 * rewind.MINUTE)]


def test_an_outage_that_spreads_for_nine_hours_is_one_message(start_daemon):
    def stuck(number, at, until):
        return pipeline([job("unit", started=until, finished=until + 60, queued=until - at)],
                        created=at, finished=until + 60, in_project=repo(number))

    assert play(start_daemon, [passed(0, -HOUR),
                               *(stuck(n, 160 * n, 10 * HOUR) for n in range(200)),
                               stuck(0, 12 * HOUR, 13 * HOUR)]) == [(0, "queued"), (12, "queued")]


def test_a_job_that_hangs_every_day_is_told_once_in_eight(start_daemon):
    hangs = [pipeline([job("unit", "failed", day * DAY, day * DAY + HOUR)], "failed", day * DAY - 4,
                      day * DAY + HOUR, repo(0)) for day in range(1, 11)]
    assert play(start_daemon, [*(passed(0, at * 100) for at in range(4)), *hangs]) == [
        (24, "running"), (9 * 24, "running")]


@pytest.mark.parametrize("build_queue, build, then, late", [
    (0, 2400, 3, []), (3000, 900, 3, [("build", 1)]), (0, 900, 3000, [("test", 1)])])
def test_waiting_for_a_needed_job_is_not_waiting_for_a_runner(start_daemon, build_queue, build,
                                                              then, late):
    """This history counts `test` as queued from the start, though it waits for `build`."""
    def run(at, build_queue, build, then):
        built = build_queue + build
        return pipeline([job("lint", started=at, finished=at + 60, queued=0),
                         job("build", started=at + build_queue, finished=at + built,
                             queued=build_queue),
                         job("test", started=at + built + then, finished=at + built + then + 60,
                             queued=built + then)],
                        created=at, finished=at + built + then + 60, in_project=repo(0))

    daemon = start_daemon()
    for hour in range(20):
        daemon.store(run(hour * HOUR, 0, 900 + 10 * hour, 3))
    daemon.store(run(20 * HOUR, build_queue, build, then))
    assert [(notice["job"]["job"], notice["late_jobs"])
            for when, notice in rewind.late_notices(daemon, 5 * rewind.MINUTE)
            if when >= EPOCH + 20 * HOUR] == late


@pytest.mark.shared
@pytest.mark.skipif(not FULL, reason="takes a minute or two")
@pytest.mark.parametrize("name", real.names())
def test_a_real_history_gives_few(start_daemon, name):
    daemon, history = start_daemon(), real.History(name)
    simulate.feed(daemon, history, threads=1)
    weeks = (history.runs[-1][0].created - history.runs[0][0].created) / (7 * DAY)
    notices = [notice for _, notice in rewind.late_notices(daemon)]
    states = [notice["job"]["state"] for notice in notices]
    print(*notices, sep="\n")
    print(f"MEASURED {name}: {len(states)} late notices in {weeks:.1f} weeks, "
          f"{states.count('running')} of them of running jobs")
    assert 0 < len(states) < 4 * weeks
