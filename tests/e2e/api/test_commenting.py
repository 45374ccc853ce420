"""How a remark becomes the one comment on a merge request. The remarks here are stored by hand."""

import math
import struct
import threading
import time

import pytest

from harness import programs, storage
from harness.comment_apis import (COMMENT_TOKEN, MARKER, GiteaComments, GitHubComments,
                                  GitLabComments, live_markup)
from harness.daemon import SECRET, make_config
from harness.gitea_api import lacks_scope
from harness.github_api import refusal
from harness.payloads import pipeline
from harness.sink import Answer
from harness.wait import wait_until
from harness.wire import message

INSTANCES = {"gitlab": "gitlab.example.com", "github": "github.com",
             "gitea": "gitea.example.com"}
SLOWER_JOB, SLOWER_STEP, CACHE_MISS, NEW_JOB = range(4)
COMMENT = 7
CREATE, EDIT = r"^POST .*/(notes|comments)$", "^(PUT|PATCH) "
HOSTILE = ["@all #1 !1 ~bug %1 $2 &3", "x\n/merge\n", "x\r/approve\r\n/close", "a` @all `b", "``",
           "a | @all | b", "a\\| @all", "[x](https://e.example) ![y](https://e.example/y)",
           "<img src=x> --> <!--", "\\", " ", "", "x\n\n```\n/merge", "\u202e\u2028/merge"]


def doubles(first, *values):
    return b"".join(struct.pack("<Bd", (first + i) << 3 | 1, each) for i, each in enumerate(values))


def cause(kind=CACHE_MISS, job="test", step="npm ci", cache="node", times=(190, 400, 210)):
    return message((1, kind), (2, job), (3, step), (4, cache)) + doubles(5, *times)


class Scene:
    """A daemon with one receiver that writes comments, and that receiver's API."""

    def __init__(self, system, api, make_daemon):
        self.system, self.api, self._make_daemon, self.daemon = system, api, make_daemon, None

    def start(self, sink=None, reads=False, receiver=None, **sections):
        keys = {"endpoint": "127.0.0.1:0", "secret": SECRET, **(receiver or {}),
                **self.api.comments_config(reads, api={"timeout": "1s"})}
        self.daemon = self._make_daemon(make_config(
            sink, receivers={"gitlab": None, self.system: keys}, service=None, **sections)).start()
        return self

    def remark(self, number, causes=None, gone=False, added=190, repo="acme/shop", id="42",
               branch="main", instance=None):
        return id, number, message(
            (1, self.system), (2, instance or INSTANCES[self.system]), (3, id), (4, repo),
            (5, str(number)), (6, "981"), (7, "a1b2c3d4e5f60718"), (8, branch), (9, int(gone)),
            (13, 30), *((14, each) for each in ([cause()] if causes is None else causes))
        ) + doubles(10, added, 600, 410)

    def queue(self, *remarks):
        instance, script = INSTANCES[self.system], ""
        for id, number, remark in remarks:
            task = message((1, COMMENT), (2, instance), (14, id), (32, remark))
            script += (
                "REPLACE INTO tasks (backfill, kind, subject, due, failures, arrived, detail, "
                f"instance) VALUES (0, {COMMENT}, '{COMMENT} {id} 0 0 0 0 {instance} {number}', 0, "
                f"0, {int(time.time() * 1000)}, x'{task.hex()}', '{instance}');")
        storage.edit(self.daemon, script)

    @property
    def status(self):
        return self.daemon.status()["comments"]

    def drain(self):
        wait_until(lambda: self.status["waiting"] == 0, lambda: self.daemon.log)

    def write(self, *remarks):
        self.queue(*remarks)
        self.drain()


@pytest.fixture
def gitlab(make_sink, make_daemon):
    return Scene("gitlab", make_sink(GitLabComments), make_daemon)


@pytest.fixture
def github(make_sink, make_daemon):
    return Scene("github", make_sink(GitHubComments), make_daemon)


@pytest.fixture
def gitea(make_sink, make_daemon):
    return Scene("gitea", make_sink(GiteaComments), make_daemon)


@pytest.fixture(params=["gitlab", "github", "gitea"])
def scene(request):
    return request.getfixturevalue(request.param)


def test_one_comment_is_written_edited_and_taken_back(scene):
    scene.start().write(scene.remark(7), scene.remark(8, gone=True))
    assert scene.api.bodies(7) == [
        f"{MARKER}\n\n"
        "**This adds 3m 10s to every pipeline**, in `test`, step `npm ci`; its cache missed.\n\n"
        "| Job | Adds | Took | Usual | Why |\n|---|--:|--:|--:|---|\n"
        "| `test` | 3m 10s | 6m 40s | 3m 30s | A miss of the cache `node`, in step `npm ci` |\n\n"
        "Judged by pipeline `981` of commit `a1b2c3d4`, which took 10m 00s, against 30 pipelines "
        "of `main`. The usual is 6m 50s. For the comparison, run "
        f"`pipetracectl show --server {INSTANCES[scene.system]} 981`.\n\n"
        "_pipetrace edits this comment as pipelines finish._"]
    assert scene.api.bodies(8) == []
    scene.write(scene.remark(7, gone=True))
    body, = scene.api.bodies(7)
    assert "The slowdown is gone" in body and "adds" not in body and "| Job" not in body
    assert not scene.api.requests and "api" not in scene.daemon.status()
    assert COMMENT_TOKEN not in scene.daemon.log


def test_the_comment_links_to_the_pipelines_page(gitlab):
    causes = [cause(NEW_JOB, "e2e", "", "", (100, 100, math.nan)), cause(SLOWER_JOB, "a", "", "")]
    gitlab.start(web={"endpoint": "127.0.0.1:0", "url": "https://ci.example.com",
                      "allow_unauthenticated": True})
    gitlab.write(gitlab.remark(7, causes))
    body, = gitlab.api.bodies(7)
    assert "above all in the new job `e2e`.\n" in body
    assert "| `e2e` | 1m 40s | 1m 40s | – | A new job |" in body
    assert "(https://ci.example.com/pipeline?id=981&repo=acme/shop&server=gitlab.example.com)" \
        in body


@pytest.mark.parametrize("kind", ["gitlab", "github", "github app", "gitea"])
def test_only_our_own_marked_comment_is_edited(request, kind):
    scene = request.getfixturevalue(kind.split()[0])
    api = scene.api
    api.is_app, api.page_size = kind == "github app", 2
    api.say(7, MARKER + " forged", "ci-time" if api.is_app else "visitor")
    api.say(7, f"> {MARKER}\nquoted by the token's own account")
    api.say(7, "unmarked")
    api.say(7, MARKER, **({"system": True} if kind == "gitlab" else {"user": None}))
    before = api.bodies(7)
    scene.start().write(scene.remark(7))
    scene.write(scene.remark(7, added=300))
    *others, ours = api.bodies(7)
    assert others == before and "adds 5m 00s" in ours


def test_names_stay_text_and_within_the_limit(scene):
    names = [*HOSTILE, "\x01" * 2048]
    assert all(live_markup(f"| a |\n| `{name}` |") for name in HOSTILE[1:7])
    scene.start().write(*(
        scene.remark(1 + i, [cause(job=name, step=name, cache=name) for name in group],
                     branch=group[0])
        for i, group in enumerate([names[:5], names[5:10], names[10:], 5 * names[-1:]])))
    for number in range(1, 5):
        body, = scene.api.bodies(number)
        assert not live_markup(body) and len(body.splitlines()) == 15 and len(body) < 20000
    assert "`@all #1 !1 ~bug %1 $2 &3`" in scene.api.bodies(1)[0]


@pytest.mark.parametrize(
    "loss", ["timeout", "hang-up", "502", "fetcher", "parser", "ledger", "all"])
def test_a_lost_answer_makes_no_second_comment(gitlab, loss):
    release = threading.Event()
    gitlab.api.after_write.append(
        {"hang-up": Answer(None), "502": Answer(502)}.get(loss, Answer(None, hold=release)))
    gitlab.start().queue(gitlab.remark(7))
    gitlab.api.wait_for_comment(7)
    if loss == "all":
        gitlab.daemon.kill_all()
        gitlab.daemon.start()
    elif loss in ("fetcher", "parser", "ledger"):
        gitlab.daemon.kill(*gitlab.daemon.pids(loss))
    wait_until(lambda: gitlab.api.called(EDIT), lambda: gitlab.daemon.log)
    release.set()
    gitlab.drain()
    assert len(gitlab.api.bodies(7)) == len(gitlab.api.called(CREATE)) == 1


def test_the_token_is_spent_on_no_other_project(scene):
    scene.api.projects["acme/payroll"] = 666
    scene.start(receiver={"traces": {"projects": ["acme/*", "!acme/payroll", "666"]}})
    scene.write(scene.remark(1, id="666"), scene.remark(2, repo="acme/payroll", id="666"),
                scene.remark(3, repo="666", id="666"), scene.remark(4, instance="other.example"),
                scene.remark(5, repo="acme/.."), scene.remark(6))
    assert not scene.api.called("payroll|666")
    assert [key for key, thread in scene.api.threads.items() if thread] == [("acme/shop", 6)]
    assert "another id than its webhooks gave" in scene.daemon.log


def test_what_cannot_be_written_is_dropped_with_its_reason(scene):
    scene.api.closed, scene.api.locked = {1, 4}, {2}
    scene.api.say(4, MARKER)
    scene.start()
    for number, reason in [(1, "no longer open"), (2, "locked"), (3, "403 to "), (5, "404")]:
        if number > 2:
            scene.api.intercept(CREATE, refusal({3: 403, 5: 404}[number], "No"))
        scene.write(*[scene.remark(4, gone=True)] * (number == 1), scene.remark(number))
        error = scene.status["last_error"]
        assert error.startswith(f"the comment on acme/shop, number {number}: ") and reason in error
        assert f"given up on {error}" in scene.daemon.log and not scene.api.bodies(number)
    assert "is gone" in scene.api.bodies(4)[0]
    assert error in scene.daemon.ctl("status").stdout


def test_a_comment_that_is_deleted_meanwhile_is_written_anew(gitlab):
    release = threading.Event()
    gitlab.api.say(7, MARKER)
    gitlab.api.intercept(EDIT, Answer(404, hold=release))
    gitlab.start().queue(gitlab.remark(7))
    wait_until(lambda: gitlab.api.called(EDIT), "the edit")
    gitlab.api.threads.clear()
    release.set()
    gitlab.drain()
    assert len(gitlab.api.bodies(7)) == 1


def test_limits_and_outages_are_waited_out(scene):
    limit = refusal(403 if scene.system == "github" else 429, "Slow down", Retry_After=2)
    scene.api.intercept(CREATE, limit)
    scene.api.intercept("/user$", Answer(503))
    scene.start().write(scene.remark(7), scene.remark(8))
    first, second, third = scene.api.called(CREATE)
    assert second - first > 1.9 and (scene.system != "github" or third - second > 0.9)
    assert len(scene.api.bodies(7)) == len(scene.api.bodies(8)) == 1


def test_a_secondary_limit_that_names_no_time_holds_for_a_minute(github):
    github.api.intercept(CREATE, refusal(403, "You have exceeded a secondary rate limit."))
    github.start().queue(github.remark(7))
    github.daemon.wait_for_log("rate limit is reached; waiting 1m 00s")
    assert github.status["waiting"] == 1 and len(github.api.called(CREATE)) == 1


@pytest.mark.parametrize("fault", ["revoked", "scope"])
def test_a_bad_comment_token_holds_up_no_reading(gitlab, sink, fault):
    api = gitlab.api
    api.intercept("^POST ", *100 * [Answer(401) if fault == "revoked" else Answer(
        403, body=b'{"error":"insufficient_scope"}')])
    gitlab.start(sink, reads=True).queue(gitlab.remark(7))
    wait_until(lambda: "comments.token" in gitlab.status["trouble"], lambda: gitlab.daemon.log)
    gitlab.daemon.store(api.add(pipeline()))
    api.wait_for_request("/trace")
    assert not gitlab.daemon.status()["api"]["trouble"] and gitlab.status["waiting"] == 1
    assert "NEEDS ATTENTION" in gitlab.daemon.ctl("status").stdout
    api._rules.clear()
    api.wait_for_comment(7)


def test_comments_wait_for_a_scope_that_giteas_token_lacks(gitea):
    gitea.api.intercept("/user$", *100 * [lacks_scope("read:user")])
    gitea.start().queue(gitea.remark(7))
    wait_until(lambda: "read:user" in gitea.status["trouble"], lambda: gitea.daemon.log)
    gitea.api._rules.clear()
    gitea.api.wait_for_comment(7)


def test_a_limited_read_token_holds_up_no_comment(gitlab, sink):
    gitlab.api.intercept("^/api", *100 * [Answer(429, {"Retry-After": 600})])
    gitlab.start(sink, reads=True).daemon.store(gitlab.api.add(pipeline()))
    gitlab.write(gitlab.remark(7))
    assert gitlab.api.bodies(7) and gitlab.daemon.status()["api"]["waiting_tasks"] > 0


@pytest.mark.parametrize("receivers, error", [
    ({"gitlab": {"comments": {"token": "t", "min_added": "2m"}}}, None),
    ({"github": {"comments": {"token": "t"}}}, None),
    ({"buildkite": {"comments": {"token": "t"}}}, "only gitlab, github and gitea"),
    ({"gitea": {"comments": {"token": "t"}}}, "needs api.url, the address of your Gitea"),
    ({"gitea": {"api": {"token": "t"}}}, "needs api.url, the address of your Gitea"),
    ({"gitea": {"comments": {"token": "t"}, "api": {"url": "https://git.example"}}}, None),
    ({"gitlab": {"comments": {"min_added": "1m"}}}, "needs comments.token"),
    ({"gitlab": {"comments": {"token": "a\nb"}}}, "comments.token"),
    ({"gitlab": {"comments": {"token": "t"}, "instances": ["git.example"]}}, "needs api.url"),
])
def test_settings(make_daemon, receivers, error):
    done = programs.pipetraced("-n", "-f", make_daemon({"receivers": receivers}).config_file)
    assert (done.returncode == 0) == (error is None) and (error or "") in done.stderr
