"""When a merge request is told that it is slower: on a ledger in memory, and through the daemon."""

import random

import pytest

from harness import comment_script, github, payloads, simulate
from harness.comment_apis import GitHubComments, GitLabComments
from harness.daemon import JOB_TOKEN, SECRET, make_config
from harness.wait import wait_until


class Project:
    """`build` takes a minute; then `test` takes two, beside `lint` with half a minute."""

    def __init__(self, on_main=20):
        self.script, self.time, self.dice = comment_script.Script(), 0, random.Random(1)
        for _ in range(on_main):
            self.run("main")

    def run(self, branch, ago=0, queued=3, more=None, details=None, **changes):
        def vary(jobs):
            took = {job: changes.get(job, usual * self.dice.uniform(0.96, 1.04))
                    for job, usual in jobs.items()}
            return {job: each for job, each in took.items() if each is not None}

        self.time += 3600
        key = self.script.store(comment_script.stages(
            str(self.time), self.time - ago, branch, vary({"build": 60}),
            vary({"test": 120, "lint": 30}), more or {}, queued=queued), **details or {})
        self.script.check(key)
        return key

    def told(self):
        """The wait that each remark names, to half a minute, or "gone"."""
        return ["gone" if each.gone else round(each.added / 30) / 2
                for each in self.script.remarks()]

    def causes(self):
        return [cause[:4] for cause in self.script.remarks()[-1].causes]


@pytest.fixture
def project():
    return Project()


def test_slower_then_edited_then_gone_once(project):
    for took in (360, 480, 121, 119):
        project.run("mr", test=took)
    assert project.told() == [4, 6, "gone"]


@pytest.mark.parametrize("changes", [
    {}, {"test": 200}, {"lint": 200}, {"queued": 900}, {"test": (900, "failed")},
    {"test": 900, "lint": (5, "canceled")}, {"test": None, "lint": 200},
    {"test": (600, "failed"), "more": {"test": 120}}, {"more": {"review": 600}},
    {"test": 900, "details": {"target": "release"}}], ids=str)
def test_silent(project, changes):
    for _ in range(3):
        project.run("mr", **changes)
    assert project.told() == []


def test_only_the_critical_part_counts(project):
    project.run("mr", lint=420)
    assert (project.told(), project.causes()) == ([5], [("slower", "lint", "", "")])


@pytest.mark.parametrize("changes", [
    {"test": (5, "failed")}, {"test": (5, "canceled")}, {"test": None}, {"ago": 5000}], ids=str)
def test_not_gone(project, changes):
    project.run("mr", test=360)
    project.run("mr", **changes)
    assert project.told() == [4]


def test_older_pipeline_that_ends_later_says_nothing(project):
    project.run("mr")
    project.run("mr", test=360, ago=5000)
    assert project.told() == []


def test_no_flapping_at_the_threshold(project):
    for took in (245, 235, 245, 225, 245):
        project.run("mr", test=took)
    assert set(project.told()) == {2}


def test_same_pipeline_is_told_once(project):
    project.script.check(project.run("mr", test=360))
    assert project.told() == [4]


@pytest.mark.parametrize("slow_runs", [1, 2, 5, 30])
@pytest.mark.parametrize("lagging", [0, 40])
def test_main_slowed_for_everyone(project, slow_runs, lagging):
    for n in range(lagging):
        project.run(f"early-{n}")
    for n in range(slow_runs):
        project.run("main", test=360)
        if lagging:
            project.run(f"behind-{n}")
    for _ in range(4):
        project.run("mr", test=355)
    assert project.told() == []


def test_slower_on_top_of_main(project):
    for _ in range(4):
        project.run("main", test=360)
    for _ in range(2):
        project.run("mr", test=960)
    assert project.told()[-1] == 10


def test_only_the_first_of_a_wave_is_told(project):
    for n in range(6):
        project.run(f"mr-{n}", test=360 + n)
    assert project.told() == [4]


def test_behind_a_speed_up():
    project = Project(0)
    for took in [360] * 20 + [120] * 40:
        project.run("main", test=took)
    for _ in range(6):
        project.run("mr", test=362)
    assert project.told() == []


def test_cache_that_is_cold_on_every_first_pipeline(project):
    for n in range(8):
        project.run(f"mr-{n}", test=400 + 5 * n)
        project.run(f"mr-{n}")
    assert {each.branch for each in project.script.remarks()} <= {"mr-0"}


def test_new_job_among_those_that_all_merge_requests_run(project):
    for n in range(6):
        project.run(f"mr-{n}", more={"review": 300})
    project.run("mr", more={"review": 300, "e2e": 600})
    assert project.causes() == [("new", "e2e", "", "")]
    project.run("mr", test=None)
    project.run("mr", more={"review": 300})
    assert project.told() == [5, "gone"]


def renamed(project, jobs):
    """A pipeline whose second stage is just these."""
    project.time += 3600
    project.script.check(project.script.store(
        comment_script.stages(str(project.time), project.time, "mr", {"build": 60}, jobs)))


@pytest.mark.parametrize("jobs, told, cause", [
    ({"unit": 360, "lint": 30}, [4], ("slower", "unit", 120)),
    ({"unit 1/2": 360, "unit 2/2": 350, "lint": 30}, [4], ("slower", "unit", 120)),
    ({"js:test": 120, "js:lint": 420}, [5], ("slower", "js:lint", 30)),
    ({"unit": 120, "lint": 30}, [], None),
    ({"unit": 200, "lint": 30}, [], None),
    ({"test": 120, "style": 125}, [], None),
    ({"all": 150}, [], None),
    ({"alpha": 360, "beta": 30}, [], None)], ids=str)
def test_a_renamed_job_is_compared_with_its_old_name(project, jobs, told, cause):
    renamed(project, jobs)
    assert project.told() == told
    if cause:
        (kind, job, _, _, _, usual), = project.script.remarks()[-1].causes
        assert (kind, job, usual) == (*cause[:2], pytest.approx(cause[2], rel=0.04))


@pytest.mark.parametrize("first, then", [("unit", "unit"), ("unit", "test"), ("test", "unit")])
def test_a_slowdown_is_gone_under_either_name(project, first, then):
    renamed(project, {first: 360, "lint": 30})
    renamed(project, {then: 120, "lint": 30})
    assert project.told() == [4, "gone"]


def test_a_new_job_beside_a_renamed_one(project):
    for n in range(3):
        project.run(f"mr-{n}")
    renamed(project, {"tests": 120, "lint": 30, "e2e": 420})
    assert (project.told(), project.causes()) == ([5], [("new", "e2e", "", "")])


def test_step_and_cache_are_named():
    def steps(install, misses):
        return {"steps": [("test", "npm ci", install, 0), ("test", "jest", 100, 0),
                          ("test", "node", None, misses)]}

    project = Project(0)
    for _ in range(20):
        project.run("main", details=steps(20, 0))
    project.run("mr", test=310, details=steps(210, 1))
    assert project.causes() == [("cache", "test", "npm ci", "node")]
    project.run("mr", test=310, details=steps(210, 0))
    assert project.causes() == [("step", "test", "npm ci", "")]


def test_shards_in_a_child():
    project = Project(0)
    for branch, shards in [("main", [200, 190, 205, 195])] * 20 + [("mr", [500, 490])]:
        project.time += 3600
        root = project.script.store(
            comment_script.stages("root", project.time, branch, {"build": 60}))
        project.script.check(project.script.store(comment_script.stages(
            "child", project.time + 63, branch,
            {f"rspec {n + 1}/{len(shards)}": took for n, took in enumerate(shards)}), parent=root))
        project.script.check(root)
    assert (project.told(), project.causes()) == ([5], [("slower", "child > rspec", "", "")])


def test_workflows_share_the_comment():
    project, ci, docs = Project(0), {"workflow": "ci"}, {"workflow": "docs"}
    for _ in range(20):
        project.run("main", details=ci)
        project.run("main", details=docs)
    project.run("mr", test=360, details=ci)
    project.run("mr", details=docs)
    project.run("mr", build=420, details=docs)
    assert [cause[1] for cause in project.causes()] == ["build", "test"]
    project.run("mr", details=docs)
    project.run("mr", details=ci)
    assert project.told() == [4, 6, 4, "gone"]


def test_what_was_said_expires(project):
    project.run("mr", test=360)
    project.script.now += 91 * 86400000
    project.run("other")
    project.run("mr")
    assert project.told() == [4]


class Live:
    def __init__(self, make_daemon, api):
        self.make_daemon, self.api, self.time, self.daemon = make_daemon, api, -10 * 86400, None

    def start(self, comments=True, reads=False):
        keys = {"jobs": {"token": JOB_TOKEN}}
        keys.update(self.api.comments_config(reads) if comments else {})
        config = make_config(receiver=keys, notify={"interval": "1s"})
        if self.daemon is None:
            self.daemon = self.make_daemon(config).start()
        else:
            self.daemon.reload_fully(config)

    def post(self, number, took, times=1, sent=True):
        for _ in range(times):
            self.time += 3600
            end = self.time + 10 + took
            hook = payloads.pipeline([payloads.job("test", started=self.time + 10, finished=end)],
                                     created=self.time, finished=end)
            simulate.describe(hook, f"topic-{number}" if number else "main", payloads.SHA, "Change")
            if number:
                hook["merge_request"]["iid"] = number
            self.api.add(hook)
            assert not sent or self.daemon.post(hook).status == 200
        return hook

    def commented(self):
        return sorted(number for (_, number), thread in self.api.threads.items() if thread)


@pytest.fixture
def live(make_daemon, make_sink):
    return Live(make_daemon, make_sink(GitLabComments))


def test_comment_is_written_edited_and_withdrawn(live):
    live.start()
    live.post(0, 120, times=20)
    live.post(7, 360)
    live.api.wait_for_comment(7, "adds 4m")
    hook = live.post(7, 480)
    live.api.wait_for_comment(7, "adds 6m")
    assert live.daemon.push(f"{hook['project']['web_url']}/-/jobs/{hook['builds'][0]['id']}",
                            'step_duration_ms{step="npm ci"} 370000').status == 200
    live.api.wait_for_comment(7, "step `npm ci`")
    live.post(7, 121)
    live.api.wait_for_comment(7, "slowdown is gone")
    assert len(live.api.bodies(7)) == 1


def test_no_comment_on_the_past_or_on_what_main_did(live):
    live.start(comments=False)
    live.post(0, 120, times=20)
    live.post(1, 900)
    live.start()
    live.post(0, 360, times=3)
    live.post(2, 360, times=2)
    live.post(3, 5400)
    live.api.wait_for_comment(3)
    wait_until(lambda: live.daemon.status()["comments"]["waiting"] == 0, lambda: live.daemon.log)
    assert live.commented() == [3]


@pytest.mark.parametrize("flags", [[], ["--export"]], ids=["history", "exported"])
def test_no_comment_on_a_backfill(live, flags):
    live.start(reads=True)
    live.post(0, 120, times=20, sent=False)
    live.post(1, 900, sent=False)
    done = live.daemon.ctl("backfill", "--since", "2020-01-01", "--project", "42", *flags)
    assert "21 of 21" in done.stdout, done
    assert live.daemon.rows("SELECT watched FROM pipelines WHERE branch != 'main'") == [(0,)]
    live.post(3, 5400)
    live.api.wait_for_comment(3)
    assert live.commented() == [3]


def start_for_github(make_daemon, api, **config):
    keys = {"endpoint": "127.0.0.1:0", "secret": SECRET, **api.comments_config()}
    return make_daemon(make_config(receivers={"gitlab": None, "github": keys}, service=None,
                                   notify={"interval": "1s"}, **config)).start()


@pytest.fixture
def workflows(make_daemon, make_sink):
    """GitHub's API, and a function that pushes. Pushes 0 to 19 are those of the default branch."""
    api, repo = make_sink(GitHubComments), github.repository(id=42)
    daemon = start_for_github(make_daemon, api, report={"ignore": [{"workflow": "preview.yml"}]})

    def push(number, lint, test="success", test_delay=0, pull=None):
        """`test` usually takes 10 minutes, and `lint` one. Nobody waits for `preview`."""
        at = 7200 * number
        pull = pull or number
        request = {"pull": pull, "branch": f"topic-{pull}", "event": "pull_request"}
        for name, delay, took, result in [("preview", 0, 3000, "success"),
                                          ("test", test_delay, 600, test),
                                          ("lint", 0, lint, "success")]:
            start, end = at + delay, at + delay + (took if result != "skipped" else 1)
            run = github.run(None, start, end, result, repo, name=name, file=f"{name}.yml",
                             sha=f"{number + 1:040x}", **request if number > 20 else {})
            jobs = [github.job(run, name, start, start, end)] if result == "success" else []
            for hook in github.hooks(run, jobs, repo) if result else [github.run_hook(run, repo)]:
                assert github.deliver(daemon, hook, SECRET).status == 200

    for number in range(20):
        push(number, 60)
    return api, push


def test_only_what_outlasts_the_other_workflows_of_the_push_counts(workflows):
    api, push = workflows
    push(21, 300)
    push(22, 300, test=None)  # still running
    push(23, 900)
    api.wait_for_comment(23, "**This adds 5m 00s to every pipeline**, in `lint`")
    push(24, 1500, test="skipped")
    api.wait_for_comment(24, "**This adds 24m 00s to every pipeline**")
    push(25, 3000, test_delay=4000)
    api.wait_for_comment(25, "**This adds 49m 00s to every pipeline**")
    assert api.bodies(21) == api.bodies(22) == []


def test_a_slowdown_that_another_workflow_hides_is_not_gone(workflows):
    api, push = workflows
    push(21, 400, test="skipped")
    api.wait_for_comment(21, "adds 5m 40s")
    push(22, 400, pull=21)
    push(23, 2000)
    api.wait_for_comment(23)
    assert "adds 5m 40s" in api.bodies(21)[0]


def test_pull_request_whose_jobs_are_told_after_its_run(make_daemon, make_sink):
    api, repo = make_sink(GitHubComments), github.repository(id=42)
    daemon = start_for_github(make_daemon, api)

    def post(hour, install, **fields):
        at = 3600 * hour
        run = github.run(created=at, ended=at + install + 105, repo=repo, **fields)
        job = github.job(run, "test", at + 1, at + 5, at + install + 105, steps=[
            github.step("npm ci", at + 5, at + 5 + install)])
        for hook in github.hooks(run, [job], repo)[::-1 if fields else 1]:
            assert github.deliver(daemon, hook, SECRET).status == 200

    for hour in range(20):
        post(hour, 20)
    post(20, 210, pull=7, branch="topic", event="pull_request")
    api.wait_for_comment(7, "**This adds 3m 10s to every pipeline**, in `test`, step `npm ci`")
    post(21, 20, pull=7, branch="topic", event="pull_request")
    api.wait_for_comment(7, "slowdown is gone")


@pytest.mark.parametrize("step", ["Set up job", "Run actions/checkout@v4"])
def test_a_stall_in_the_setup_is_told_only_if_it_stays(step):
    def run(branch, stall=0, more=0):
        project.run(branch, test=120 + stall + more + project.dice.uniform(-4, 4), details={
            "steps": [("test", step, 5 + stall, 0), ("test", "jest", 110 + more, 0)]})

    project = Project(0)
    for n in range(24):
        run("main" if n % 3 else f"earlier-{n}")
    for stall in (558, 0):
        run("mr", stall)
    assert project.told() == []
    run("slower", 700, 240)
    assert project.told() == [4]
    for _ in range(2):
        run("deep-clone", 900)
    assert (project.told(), project.causes()) == ([4, 15], [("step", "test", step, "")])


def test_a_stall_on_github_gets_no_comment(make_daemon, make_sink):
    api, repo, dice = make_sink(GitHubComments), github.repository(id=42), random.Random(1)
    keys = {"endpoint": "127.0.0.1:0", "secret": SECRET, **api.comments_config()}
    daemon = make_daemon(make_config(receivers={"gitlab": None, "github": keys}, service=None,
                                     notify={"interval": "1s"})).start()

    def post(hour, setup=2, tests=100, **fields):
        at = 3600 * hour
        end = at + 5 + setup + tests + dice.randrange(8)
        run = github.run(created=at, ended=end, repo=repo, **fields)
        job = github.job(run, "test", at + 1, at + 5, end, steps=[
            github.step("Set up job", at + 5, at + 5 + setup),
            github.step("jest", at + 5 + setup, end)])
        for hook in github.hooks(run, [job], repo):
            assert github.deliver(daemon, hook, SECRET).status == 200

    for hour in range(20):
        post(hour)
    post(20, setup=560, pull=7, branch="stalled", event="pull_request")
    post(21, tests=300, pull=8, branch="slower", event="pull_request")
    api.wait_for_comment(8, "step `jest`")
    assert api.bodies(7) == []


def test_an_ignored_check_gets_no_comment(make_daemon, make_sink):
    api, repo = make_sink(GitHubComments), github.repository(id=42)
    keys = {"endpoint": "127.0.0.1:0", "secret": SECRET, **api.comments_config()}
    daemon = make_daemon(make_config(
        receivers={"gitlab": None, "github": keys}, service=None, notify={"interval": "1s"},
        report={"ignore": [{"workflow": "docs.yml"}, {"job": "bench"}]})).start()

    def post(hour, slow=None, **fields):
        at = 3600 * hour
        for file, names in (("docs.yml", ["build"]), ("ci.yml", ["bench", "test"])):
            ends = {name: at + (600 if name == slow else 100) for name in names}
            run = github.run(created=at, ended=max(ends.values()), repo=repo, file=file, **fields)
            jobs = [github.job(run, name, at + 1, at + 5, end) for name, end in ends.items()]
            for hook in github.hooks(run, jobs, repo):
                assert github.deliver(daemon, hook, SECRET).status == 200

    for hour in range(20):
        post(hour)
    for pull, slow in enumerate(("build", "bench", "test"), 1):
        post(20 + pull, slow, pull=pull, branch=slow, event="pull_request")
    api.wait_for_comment(3, "`test`")
    assert api.bodies(1) == api.bodies(2) == []
