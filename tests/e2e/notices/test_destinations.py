"""Notices get from the spool to their destinations, whatever those do, and cost nothing else."""

import contextlib
import json
import sqlite3
import threading
import time

import pytest

from harness import metrics, processes, programs
from harness.chat import Mattermost, Slack, Webhook, limited
from harness.payloads import pipeline
from harness.sink import Answer
from harness.wait import wait_until

QUIET = {"events": ["digest"]}  # so that nothing is sent but what a test spools
NO_EXTRAS = {"blocks": [], "unfurl_links": False, "unfurl_media": False}


def spool(daemon, topics=(), **counts):
    """Restart the daemon with so many notices, numbered from 0, awaiting each destination.

    `topics` has a letter for the finding that each is about.
    """
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "ledger.db")) as database, database:
        seq, = database.execute("SELECT max(n) FROM (SELECT max(seq) AS n FROM spool UNION SELECT "
                                "max(done, counted) FROM queues)").fetchone()
        for name, count in counts.items():
            queue, = database.execute("SELECT id FROM queues WHERE name = ?",
                                      ["notify." + name.replace("_", "/")]).fetchone()
            for number in range(count):
                body = {"text": f"{number}", **NO_EXTRAS} if name == "slack" else {
                    "id": f"{name}{number}", "event": "finding", "finding": {"text": "x" * 200}}
                database.execute("INSERT INTO spool VALUES (?, ?, ?, 1, ?)", [
                    seq := seq + 1, queue, int(time.time() * 1000),
                    (json.dumps(body) + (f"\0{topics[number]}" if topics else "")).encode()])
    daemon.start()


def standing(daemon, name="webhook"):
    return next(each for each in daemon.status()["destinations"]
                if each["name"] == f"notify.{name}")


def wait_for_standing(daemon, name="webhook", **wanted):
    wait_until(lambda: wanted.items() <= standing(daemon, name).items(),
               lambda: f"{wanted} in {standing(daemon, name)}")
    return standing(daemon, name)


def ids(hook):
    return [notice["id"] for notice in hook.notices()]


def spooled(daemon):
    return daemon.rows("SELECT count(*) FROM spool WHERE seq >> 56 = 2")[0][0]


@pytest.fixture
def hook(make_sink):
    return make_sink(Webhook)


@pytest.fixture
def start(start_daemon, sink, hook):
    return lambda **keys: start_daemon(sink, notify={"webhook": hook.config(**QUIET, **keys)})


def test_each_notice_is_one_request_to_its_own_destination(start_daemon, sink, make_sink, hook):
    other = make_sink(Webhook)
    daemon = start_daemon(sink, notify={
        "webhook": hook.config(headers={"Authorization": "Bearer abc"}, **QUIET),
        "webhook/b": other.config(**QUIET)})
    spool(daemon, webhook=3, webhook_b=1)
    wait_for_standing(daemon, backlog_notices=0, delivered_notices=3, state="ok")
    wait_for_standing(daemon, "webhook/b", delivered_notices=1)
    assert (ids(hook), ids(other)) == (["webhook0", "webhook1", "webhook2"], ["webhook_b0"])
    assert hook.requests[0].headers["Authorization"] == "Bearer abc"
    assert "Authorization" not in other.requests[0].headers
    assert [each["name"] for each in daemon.status()["exporters"]] == ["otlp_http"]
    assert "notices: 3 delivered, 0 rejected, 0 dropped" in daemon.ctl("status").stdout
    assert spooled(daemon) == 0


def test_an_outage_and_a_kill_lose_nothing(start, sink, hook):
    daemon = start()
    hook.stop()
    spool(daemon, webhook=2)
    about = wait_for_standing(daemon, state="retrying", backlog_notices=2)
    assert "Connection refused" in about["last_error"]
    assert "backlog 2 notices" in daemon.ctl("status").stdout
    daemon.store(pipeline())
    sink.wait_for()
    daemon.kill_all()
    daemon.start()
    hook.script(500, 503, 408, None)
    hook.start()
    wait_for_standing(daemon, state="ok", backlog_notices=0)
    assert ids(hook) == ["webhook0", "webhook1"]


def test_retry_after_is_heeded(start, hook):
    hook.script(limited(1))
    spool(start(), webhook=1)
    first, second = hook.wait_for_requests(2)
    assert second.time - first.time >= 0.99 and second.raw == first.raw


def test_slack_gets_a_message_a_second(start_daemon, sink, make_sink):
    slack = make_sink(Slack)
    spool(start_daemon(sink, notify={"slack": slack.config(**QUIET)}), slack=2)
    first, second = slack.wait_for_requests(2)
    assert second.time - first.time >= 0.99


def test_a_refused_notice_is_dropped_and_shown(start, hook):
    hook.script(422, 200, 413)
    spool(daemon := start(), webhook=3)
    wait_for_standing(daemon, state="refusing", rejected_notices=2, last_error="HTTP 413")
    assert ids(hook) == ["webhook1"]
    status = daemon.status()
    assert status["concerns"] == ["notify.webhook does not take notices: HTTP 413"]
    assert (status["aside_records"], spooled(daemon)) == (0, 0)
    assert "a notice was refused, and is dropped (HTTP 422)" in daemon.log


@pytest.mark.parametrize("status", [302, 400, 403, 404, 410])
def test_a_denied_notice_does_not_bar_the_next(start, hook, make_sink, status):
    elsewhere = make_sink(Webhook)
    hook.judge = lambda body: body["id"] == "webhook0" and Answer(
        status, {"Location": elsewhere.url})
    spool(daemon := start(retry_on_failure={"max_interval": "20ms"}), webhook=2)
    about = wait_for_standing(daemon, state="ok", rejected_notices=1, delivered_notices=1)
    assert about["last_error"].startswith(f"HTTP {status}; ")
    assert len(hook.requests) > 2 and not elsewhere.accepted


IMPATIENT = {"initial_interval": "5ms", "max_interval": "10ms", "max_denied_time": "100ms"}


@pytest.mark.parametrize("status", [500, 503, None])
@pytest.mark.parametrize("topics, bad, arrive", [
    ("abc", [0], [1, 2]), ("abcd", [0, 1], [2, 3]), ("aab", [0], [2, 1]),
    ("abbcd", [0, 1], [3, 4, 2])])
def test_a_notice_that_always_fails_does_not_bar_the_next(start, hook, status, topics, bad, arrive):
    hook.judge = lambda body: int(body["id"][-1]) in bad and Answer(status)
    spool(daemon := start(retry_on_failure=IMPATIENT), topics, webhook=len(topics))
    wait_for_standing(daemon, state="ok", backlog_notices=0, rejected_notices=len(bad),
                      delivered_notices=len(arrive))
    assert ids(hook) == [f"webhook{number}" for number in arrive]
    assert "while a later notice was accepted" in daemon.log


def test_a_destination_that_fails_all_keeps_all_in_order(start, hook):
    tried = set()

    def judge(body):
        """It comes back, with the first notice, when every other has been tried or passed over."""
        if len(tried) == 3 and body["id"] == "webhook0":
            hook.judge = None
            return None
        tried.add(body["id"])
        return Answer(502)

    hook.judge = judge
    spool(daemon := start(retry_on_failure=IMPATIENT), "aabbc", webhook=5)
    wait_for_standing(daemon, state="ok", rejected_notices=0, delivered_notices=5)
    assert ids(hook) == [f"webhook{number}" for number in range(5)]
    assert tried == {"webhook0", "webhook2", "webhook4"}


def test_a_return_just_as_a_later_notice_is_tried_loses_and_repeats_nothing(start, hook):
    def judge(body):
        if body["id"] == "webhook0":
            return Answer(502)
        hook.judge = None

    hook.judge = judge
    spool(daemon := start(retry_on_failure=IMPATIENT), "aabb", webhook=4)
    wait_for_standing(daemon, state="ok", rejected_notices=0, delivered_notices=4)
    assert ids(hook) == ["webhook2", "webhook0", "webhook1", "webhook3"]


def test_a_notice_that_went_ahead_is_neither_repeated_nor_taken_for_the_first(start, hook):
    def judge(body):
        if body["id"] == "webhook0":
            return Answer(502, {"Retry-After": "3600"} if ids(hook) else {})

    hook.judge = judge
    spool(daemon := start(retry_on_failure=IMPATIENT), "ab", webhook=2)
    wait_for_standing(daemon, state="retrying", delivered_notices=1, backlog_notices=1)
    daemon.kill(*daemon.pids("ledger"))  # the exporter repeats its last acknowledgement
    wait_for_standing(daemon, delivered_notices=1, backlog_notices=1)
    hook.judge = None
    daemon.restart()
    wait_for_standing(daemon, state="ok", rejected_notices=0, delivered_notices=2)
    assert ids(hook) == ["webhook1", "webhook0"]


def test_a_short_outage_tries_no_later_notice(start, hook):
    hook.script(*[500] * 30)
    spool(daemon := start(retry_on_failure={**IMPATIENT, "max_denied_time": "1h"}), webhook=2)
    wait_for_standing(daemon, delivered_notices=2)
    assert [each.json["id"] for each in hook.requests] == ["webhook0"] * 31 + ["webhook1"]


@pytest.mark.parametrize("status", [302, 400, 401, 402, 403, 404, 405, 410, 415])
def test_a_mended_url_gets_all_that_was_denied(start, hook, make_sink, status):
    hook.default = Answer(status)
    spool(daemon := start(retry_on_failure={**IMPATIENT, "max_denied_time": "1ms"}), webhook=2)
    wait_until(lambda: len(hook.requests) > 30 or standing(daemon)["rejected_notices"], "tries")
    wait_for_standing(daemon, state="paused", backlog_notices=2)
    assert not daemon.status()["healthy"]
    daemon.config["notify"]["webhook"]["url"] = (mended := make_sink(Webhook)).url
    daemon.reload_fully(daemon.config)
    wait_for_standing(daemon, state="ok", backlog_notices=0)
    assert ids(mended) == ["webhook0", "webhook1"]


@pytest.mark.parametrize("kind", [Mattermost, Slack])
def test_a_mistyped_chat_webhook_loses_nothing(start_daemon, sink, make_sink, kind):
    chat = make_sink(kind)
    daemon = start_daemon(sink, notify={"slack": chat.config(url=chat.url[:-1], **QUIET)})
    spool(daemon, slack=2)
    wait_until(lambda: chat.strays >= 2, "two tries")
    assert "check this destination's url" in standing(daemon, "slack")["last_error"]
    daemon.config["notify"]["slack"]["url"] = chat.url
    daemon.reload_fully(daemon.config)
    assert [each["text"] for each in chat.wait_for_notices(2)] == ["0", "1"]


def test_past_its_quota_a_destination_loses_the_oldest_and_events_nothing(start, sink, hook):
    daemon = start(sending_queue={"max_size": "1KiB"})
    hook.stop()
    spool(daemon, webhook=20)
    daemon.store(pipeline())
    sink.wait_for()
    assert daemon.request("GET", "/health").status == 200
    wait_for_standing(daemon, backlog_notices=3)
    hook.start()
    about = wait_for_standing(daemon, backlog_notices=0)
    assert ids(hook)[-3:] == ["webhook17", "webhook18", "webhook19"]
    assert (about["delivered_notices"], about["dropped_notices"]) == (
        len(ids(hook)), 20 - len(ids(hook)))
    assert "notices are dropped" in daemon.log


def test_a_destination_that_hangs_holds_up_neither_spans_nor_the_stop(start_daemon, sink, hook):
    hook.script(Answer(hold=(release := threading.Event())))
    daemon = start_daemon(sink, daemon={"shutdown_timeout": "1h"},
                          notify={"webhook": hook.config(timeout="5m", **QUIET)})
    try:
        spool(daemon, webhook=1)
        hook.wait_for_requests(1)
        daemon.store(pipeline())
        sink.wait_for()
        daemon.restart()
        first, again = hook.wait_for_requests(2)
        assert again.raw == first.raw
    finally:
        release.set()


def test_a_removed_destination_leaves_nothing_to_a_new_one(start, hook, make_sink):
    daemon, new = start(), make_sink(Webhook)
    hook.stop()
    spool(daemon, webhook=3)
    daemon.reload_fully({**daemon.config, "notify": {"webhook/b": new.config(**QUIET)}})
    daemon.wait_for_log("notify.webhook was removed, and with it 3 undelivered notices")
    wait_until(lambda: spooled(daemon) == 0, "the notices to be deleted")
    spool(daemon, webhook_b=1)
    wait_for_standing(daemon, "webhook/b", backlog_notices=0, delivered_notices=1)
    assert ids(new) == ["webhook_b0"]


@pytest.mark.parametrize("others", [0, 1])
def test_a_removed_destination_leaves_nothing_behind(start_daemon, sink, hook, others):
    rest = {"webhook/idle": hook.config(**QUIET)} if others else {}
    daemon = start_daemon(sink, notify={"webhook": hook.config(**QUIET), **rest})
    hook.stop()
    spool(daemon, webhook=3)
    daemon.reload_fully({**daemon.config, "notify": rest})
    wait_until(lambda: spooled(daemon) == 0, "the notices to be deleted")
    assert (len(daemon.status()["destinations"]), daemon.status()["aside_records"]) == (others, 0)


def test_samples_go_to_every_destination(start_daemon, sink, make_sink, hook, ca, server_cert):
    slack, mattermost = make_sink(Slack, tls=server_cert), make_sink(Mattermost)
    daemon = start_daemon(sink, notify={
        "slack": slack.config(tls={"ca_file": str(ca.cert)}), "slack/mm": mattermost.config(),
        "webhook": hook.config(projects=["other/*"])})
    done = daemon.ctl("notify", "--test")
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(done.stdout.splitlines()) == ["  it answered: ok"] * 3 + [
        f"notify.{name}: delivered: HTTP 200" for name in ["slack/mm", "slack", "webhook"]]
    for chat in slack, mattermost:
        [shown] = chat.shown()
        assert shown.text.startswith("This is a test")
    [notice] = hook.notices(sample=True, event="finding")
    assert notice["finding"]["cause"] == "slower"


def test_failed_samples_are_told_and_not_sent_again(start_daemon, sink, make_sink, hook,
                                                    server_cert):
    down, slow, stranger = (make_sink(Webhook), make_sink(Webhook),
                            make_sink(Webhook, tls=server_cert))
    down.stop()
    slow.script(Answer(hold=(release := threading.Event())))
    hook.script(Answer(503, body=b"busy\x1b[2J\xff\n" + b"x" * 100_000))
    daemon = start_daemon(sink, notify={
        "webhook": hook.config(), "webhook/down": down.config(),
        "webhook/slow": slow.config(timeout="1s"), "webhook/tls": stranger.config()})
    done = daemon.ctl("notify", "--test")
    release.set()
    assert done.returncode == 1
    for line in ["webhook: FAILED: HTTP 503\n  it answered: busy", "Connection refused",
                 "webhook/slow: FAILED: Timeout", "check the destination's certificate"]:
        assert line in done.stdout
    assert "\x1b" not in done.stdout and len(done.stdout) < 1000
    spool(daemon, webhook=1)
    wait_for_standing(daemon, delivered_notices=1)
    assert (len(hook.requests), ids(hook)) == (2, ["webhook0"])


def test_a_sample_shows_slacks_error_and_not_its_url(start_daemon, sink, make_sink):
    slack = make_sink(Slack)
    slack.script(Answer(404, body=b"no_service at " + Slack.PATH.encode()))
    said = start_daemon(sink, notify={"slack": slack.config()}).ctl("notify", "--test").stdout
    assert "it answered: no_service at /services***" in said and "secretK9" not in said


def test_a_sample_needs_a_destination(daemon, hook):
    done = daemon.ctl("notify", "--test")
    assert done.returncode == 1 and "has no destination for notices" in done.stderr
    daemon.reload_fully({**daemon.config, "notify": {"webhook": hook.config()}})
    assert daemon.ctl("notify", "--test").returncode == 0


@pytest.fixture
def tattler(start_daemon, sink, hook):
    """A daemon, and all that it has said, after a destination quoted its secrets back."""
    hook.default = Answer(404, body=json.dumps(
        {"message": f"no hook {hook.url}, key Hq5tokenV8"}).replace("/", "\\/").encode())
    daemon = start_daemon(sink, exporters=metrics.EXPORTER, notify={
        "webhook": hook.config(headers={"X-Key": "Hq5tokenV8"}, **QUIET)})
    daemon.config["daemon"]["log"] = {"level": "debug"}
    daemon.configure(daemon.config)
    spool(daemon, webhook=1)
    wait_for_standing(daemon, state="paused")
    return daemon, daemon.ctl("notify", "--test").stdout + daemon.ctl("status").stdout


def test_the_url_is_in_no_output(tattler, hook):
    daemon, said = tattler
    assert 'it answered: {"message": "no hook ' in said
    hook.stop()
    wait_for_standing(daemon, state="retrying")
    scraped = metrics.wait_for(daemon, 0, "pipetrace_exporter_up", exporter="notify.webhook").text
    assert scraped.count("notify.webhook") == 1
    said += daemon.log + json.dumps(daemon.status()) + scraped
    said += daemon.ctl("notify", "--test").stdout
    for secret in ["secretK9", "Zq7xW2", "Hq5token", f":{hook.port}", f"port {hook.port}"]:
        assert secret not in said
        assert not any(secret.encode() in path.read_bytes()
                       for path in daemon.state_dir.glob("ledger.db*"))


@pytest.mark.root
def test_only_the_exporter_holds_the_url(tattler):
    daemon, _ = tattler
    daemon.ctl("notify", "--test")
    for mark in [b"Zq7xW2secret", b"Hq5tokenV8"]:
        assert {each.name for each in daemon.processes()
                if mark in processes.memory(each.pid)} == {"pipetrace-exporter"}


URL = "https://chat.example.com/hooks/hidden"


@pytest.mark.parametrize("text, complaint", [
    ("slack: {}", "notify.slack: needs a url"),
    (f"slack: {URL}", 'notify.slack: expected "key: value" lines'),
    ("slack: {url: chat.example.com/hooks/hidden}", "notify.slack.url: expected a URL"),
    ("slack: {url: /etc/hidden}", "for a file, write ${file:PATH}"),
    (f'slack: {{url: "{URL}\\nx"}}', "a value holds a line break"),
    (f"slak/a: {{url: {URL}}}", 'did you mean "slack"?'),
    (f"mattermost: {{url: {URL}}}", 'for Mattermost, use the type "slack"'),
    (f"webhook/a: {{uri: {URL}}}", 'did you mean "url"?'),
    (f"webhook/: {{url: {URL}}}", "after the slash comes a letter"),
    (f"webhook: {{url: {URL}, events: [findings]}}", "is not one of finding|resolved|late|digest"),
    (f"webhook: {{url: {URL}, headers: {{a b: hidden}}}}", "a character that HTTP forbids"),
    (f"webhook: {{url: {URL}}}, webhook: {{url: {URL}}}", "already set on line 1"),
    (", ".join(f"slack/{n}: {{url: {URL}}}" for n in range(65)), "at most 64 destinations"),
    (f"slack.url: {URL}, slack.events: ['!late'], slack/a.b: {{url: {URL}}}", None),
], ids=lambda value: str(value)[:24])
def test_mistakes_are_named_without_the_url(folder, text, complaint):
    (folder / "config.yaml").write_text(f"notify: {{{text}}}\n")
    done = programs.pipetraced("-n", "-f", folder / "config.yaml", env={"HOME": str(folder)})
    assert done.returncode == bool(complaint) and "hidden" not in done.stderr
    assert "config.yaml:1: " in done.stderr and complaint in done.stderr if complaint else (
        not done.stderr)
