"""How many runners a class has and needs, against an independent simulation.

PIPETRACE_FULL=1 tries every size from 2 to 50, with demands from the seed PIPETRACE_SEED on.
"""

import os
import random
import re

import pytest

from harness import real_github, rows, simulate, trial, web
from harness.chat import Webhook
from harness.pools import CLASS, DAY, HOUR, Fleet, Pipeline, Play, demand
from harness.wait import wait_until

SEED = int(os.environ.get("PIPETRACE_SEED", 1))
FULL = os.environ.get("PIPETRACE_FULL") == "1"


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(web=web.WEB)


def report_of(daemon, play, **options):
    rows.erase(daemon.state_dir / "ledger.db")
    play.write(daemon.state_dir / "ledger.db", **options)
    return simulate.report(daemon)


def only(report, key="capacity"):
    assert len(report[key]) == len(report["capacity"] + report["capacity_notes"]) == 1
    return report[key][0]


def point(pool, runners):
    return next(each for each in pool["curve"] if each["runners"] == runners)


def is_near(predicted, true):
    """Within a quarter, or of a queue of seconds, within two polls."""
    return abs(predicted - true) <= max(0.25 * true, 2 * Play.POLL)


def test_the_size_and_the_curve_match_a_simulation(daemon):
    sizes, points, strict, waits = [], [], [], []
    for size in range(2, 51) if FULL else (2, 7, 20):
        dice = random.Random(f"{SEED} {size}")
        pipelines = demand(dice.random(), size * dice.uniform(0.6, 0.9), 10 if FULL else 5)
        fair = dice.random() < 0.3
        found = report_of(daemon, Play(pipelines, Fleet(size, fair=fair)))["capacity"]
        sizes.append([pool["runners"] for pool in found] == [size])
        if not sizes[-1]:
            print("MEASURED miss: a pool of", size, "seemed", [pool["runners"] for pool in found])
            continue
        others = [each for each in found[0]["curve"] if each["runners"] != size]
        for each in {id(each): each for each in (
                others[0], *dice.sample(others, 2), point(found[0], found[0]["advised"]))
                if each["runners"] != size}.values():
            again = Play(pipelines, Fleet(each["runners"], fair=fair), seed=1)
            points.append(is_near(each["queue_p95_seconds"], again.p95()))
            strict.append(each["queue_p95_seconds"] == pytest.approx(again.p95(), rel=0.25))
            waits.append(each["wait_seconds"] == pytest.approx(again.wait(), rel=0.1))
            if not strict[-1]:
                print(f"MEASURED miss: {size} to {each['runners']} runners, {fair=}:",
                      f"{each['queue_p95_seconds']:.1f}s for {again.p95():.1f}s")
    print(f"MEASURED p95 queue within 25% alone: {sum(strict)} of {len(strict)}")
    trial.assert_as_documented("size of the pool", sizes, (49, 49))
    trial.assert_as_documented("p95 queue within 25% or 6s", points, (184, 187))
    trial.assert_as_documented("people's wait within 10%", waits, (186, 187))


def test_the_advised_size_is_where_more_stop_helping(daemon):
    pipelines = demand(1, 4)
    pool = only(report_of(daemon, Play(pipelines, Fleet(6))))
    assert (pool["runner_class"], pool["runners"], pool["verdict"]) == (CLASS, 6, "short")
    assert Play(pipelines, Fleet(pool["advised"])).p95() < 45
    assert Play(pipelines, Fleet(pool["advised"] - 2)).p95() > 45
    assert pool["advice"] == f"Add {pool['advised'] - 6} runners."

    sentence = f"{pool['advised']} `linux` runners instead of 6 would cut the p95 queue from"
    assert sentence in daemon.ctl("report", "--since", "90d").stdout
    for page in daemon.ctl("report", "--html").stdout, web.get(daemon, "/runners").text:
        assert re.sub("`(.*)`", r"<code>\1</code>", sentence) in page
        assert "p95 queue by the number of runners" in page


def test_the_same_history_gives_the_same_curve(start_daemon):
    play = Play(demand(1, 4), Fleet(6))
    first, second = (only(report_of(start_daemon(), play)) for _ in range(2))
    assert len(first["curve"]) > 3 and first == second


def test_a_filter_chooses_classes_and_changes_none(daemon):
    Play([Pipeline("acme/mac", each.created, each.stages) for each in demand(2, 2)],
         Fleet(3, name="mac-{runner}")).write(daemon.state_dir / "ledger.db", "macos")
    Play(demand(1, 4), Fleet(6)).write(daemon.state_dir / "ledger.db")
    whole = {pool["runner_class"]: pool for pool in simulate.report(daemon)["capacity"]}
    assert {name: pool["runners"] for name, pool in whole.items()} == {"linux": 6, "macos": 3}
    for flags, name in [(("--repo", "acme/app-2"), "linux"), (("--branch", "topic-7"), "linux"),
                        (("--repo", "acme/mac"), "macos")]:
        assert simulate.report(daemon, *flags)["capacity"] == [whole[name]]


@pytest.mark.parametrize("before, after", [(12, 6), (4, 7)])
def test_a_resized_pool_has_its_present_size(daemon, before, after):
    pipelines = demand(3, 4.5, 19)
    pool = only(report_of(daemon, Play(pipelines, Fleet(
        lambda now: before if now < 9.5 * DAY else after))))
    assert pool["runners"] == after
    assert point(pool, after + 1)["queue_p95_seconds"] == pytest.approx(
        Play(pipelines, Fleet(after + 1)).p95(since=10 * DAY), rel=0.25)


def test_a_pool_that_outgrew_its_queue_is_not_short(daemon):
    report = report_of(daemon, Play(demand(3, 3, 19), Fleet(
        lambda now: 4 if now < 9.5 * DAY else 40)))
    assert report["capacity"] == []
    assert [pool["verdict"] for pool in report["capacity_notes"]] in ([], ["too_large"])


def test_an_outage_asks_for_no_runners(daemon):
    pipelines = demand(4, 4, 19)
    calm = only(report_of(daemon, Play(pipelines, Fleet(7))))
    pool = only(report_of(daemon, Play(pipelines, Fleet(
        lambda now: 0 if 8 * DAY + 9 * HOUR <= now < 8 * DAY + 17 * HOUR else 7))))
    assert pool["runners"] == 7 and abs(pool["advised"] - calm["advised"]) <= 1
    assert "Left out" in pool["detail"]


def test_slots_count_and_unknown_queue_times_do_not(daemon):
    pipelines = demand(5, 6)
    pool = only(report_of(daemon, Play(pipelines, Fleet(2, slots=4)), unknown=0.2))
    assert pool["runners"] == 8 and "concurrency" in pool["advice"]
    assert is_near(point(pool, 10)["queue_p95_seconds"], Play(pipelines, Fleet(10)).p95())


def test_jobs_canceled_in_the_queue_would_have_run(daemon):
    pipelines = demand(6, 3, cancels=0.6)
    pool = only(report_of(daemon, Play(pipelines, Fleet(4))))
    assert pool["runners"] == 4
    assert is_near(point(pool, 6)["queue_p95_seconds"], Play(pipelines, Fleet(6)).p95())


def test_a_pool_is_too_large(daemon):
    pipelines = demand(7, 3)
    pool = only(report_of(daemon, Play(pipelines, Fleet(30))), "capacity_notes")
    assert (pool["verdict"], pool["runners"]) == ("too_large", 30)
    assert Play(pipelines, Fleet(pool["advised"])).p95() < 45
    assert Play(pipelines, Fleet(pool["advised"] - 3)).p95() > 30


def bursts(origin, hour):
    return [Pipeline("acme/app-0", day * DAY + hour * HOUR + n, [{"update": 900}], origin,
                     f"bump-{day}-{n}") for day in range(10) for n in range(60)]


@pytest.mark.parametrize("origin, hour, advice", [
    ("bot", 10, "Move bots' and scheduled"), ("schedule", 2, "Only bots' and scheduled"),
    ("merge_request", 10, "Add ")])
def test_who_could_move_instead(daemon, origin, hour, advice):
    by_day = [each for each in demand(8, 2) if each.created % DAY > 6 * HOUR]
    pool = only(report_of(daemon, Play(by_day + bursts(origin, hour), Fleet(10))))
    assert pool["runners"] == 10 and pool["advice"].startswith(advice)


def cold(dice):
    return dice.uniform(60, 130)


# Each has the notes that would be true of it, with "" for none.
FLEETS = {
    "hosted": (Fleet(60, name="GitHub Actions {job}"), {""}),
    "hosted, with reused names": (Fleet(30, name="GitHub Actions {runner}"), {""}),
    "hosted and slow": (Fleet(60, name="GitHub Actions {job}",
                              boot=lambda dice: dice.lognormvariate(3, 1.5)), {"unexplained"}),
    "quick autoscaler": (Fleet(60, name="pod-{job}"), {""}),
    "one manager": (Fleet(1, slots=60), {""}),
    "cold starts": (Fleet(60, name="pod-{job}", boot=cold), {"start_up"}),
    "some cold starts": (Fleet(1, slots=60, boot=lambda dice: cold(dice) * (dice.random() < 0.3)),
                         {"start_up", "unexplained"}),
    "wandering size": (Fleet(lambda now: random.Random(now // HOUR).randint(2, 12),
                             name="pod-{job}"), {"unexplained"}),
    "concurrency group": (Fleet(30, name="pod-{job}", group={"build"}), {"unexplained", ""})}


@pytest.mark.parametrize("kind", FLEETS)
def test_no_false_advice(daemon, kind):
    fleet, notes = FLEETS[kind]
    for seed in range(SEED, SEED + (10 if FULL else 1)):
        report = report_of(daemon, Play(demand(seed, 3), fleet))
        assert report["capacity"] == []
        assert "".join(pool["verdict"] for pool in report["capacity_notes"]) in notes


def test_an_autoscaler_at_its_maximum_keeps_its_start_up(daemon):
    pipelines = demand(9, 5)
    pool = only(report_of(daemon, Play(pipelines, Fleet(7, name="pod-{job}", boot=cold))))
    assert pool["runners"] == 7 and "autoscaler's maximum" in pool["advice"]
    assert is_near(point(pool, pool["advised"])["queue_p95_seconds"],
                   Play(pipelines, Fleet(pool["advised"], boot=cold)).p95())


def test_one_deploy_at_a_time_is_no_pool_of_one(daemon):
    pipelines = [Pipeline(each.repo, each.created, [{"deploy": 900}]) for each in demand(10, 1)]
    report = report_of(daemon, Play(pipelines, Fleet(4, group={"deploy"})))
    assert "concurrency group" in only(report, "capacity_notes")["advice"]


def test_a_finding_and_its_notice_carry_the_number(start_daemon, make_sink):
    hook = make_sink(Webhook)
    daemon = start_daemon(notify={"interval": "1s", "webhook/all": hook.config(events=["finding"])})
    report = report_of(daemon, Play(demand(11, 4, 26), Fleet(
        lambda now: 20 if now < 21 * DAY else 5)))
    found = [each for each in report["findings"] if each["cause"] == "runners" and each["ongoing"]]
    assert found and all(only(report)["text"] in each["advice"] for each in found)
    wait_until(lambda: any(only(report)["text"] in each["finding"]["advice"]
                           for each in hook.notices()), "the notice")


def test_a_finding_of_slow_starts_asks_for_no_runners(daemon):
    fleet = Fleet(60, name="pod-{job}")
    pipelines = demand(12, 2, 26)
    old = Play([each for each in pipelines if each.created < 14 * DAY], fleet)
    fleet.boot = cold
    new = Play([each for each in pipelines if each.created >= 14 * DAY], fleet)
    new.of.update(old.of)
    found, = [each for each in report_of(daemon, new)["findings"] if each["cause"] == "runners"]
    assert "start-up delay" in found["advice"] and "Add" not in found["advice"]


def test_waits_at_some_hours_are_no_start_up_delay(daemon):
    def at_peak(pipeline):
        return 14 <= pipeline.created % DAY / HOUR < 17

    pipelines = demand(13, 1, 19)
    play = Play([each for each in pipelines if at_peak(each)], Fleet(60, boot=cold))
    play.of.update(Play([each for each in pipelines if not at_peak(each)], Fleet(60)).of)
    report = report_of(daemon, play)
    note = only(report, "capacity_notes")
    assert note["verdict"] == "unexplained" and "at some hours" in note["text"]
    assert [each["advice"] for each in report["findings"] if each["cause"] == "runners"] == [
        "Have more runners ready before those hours begin."]


@pytest.mark.shared
@pytest.mark.parametrize("name", ["cloud-api-adaptor", "coco-charts"])
def test_real_hosted_runners_get_no_advice(start_daemon, name):
    daemon = real_github.feed(start_daemon(**real_github.CONFIG), real_github.history(name))
    report = real_github.report(daemon)
    assert report["capacity"] == report["capacity_notes"] == []
