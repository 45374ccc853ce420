"""What -n, the log, status and the metrics say of a daemon that serves but needs attention."""

import threading
import time

import pytest
from harness import metrics, programs
from harness.daemon import PATH, SECRET, make_config
from harness.payloads import pipeline
from harness.sink import Answer
from harness.storage import QUICK, edit, wide
from harness.wait import wait_until

DAY = 86400
KEY = "receivers.gitlab.tls.cert_file"


def check(daemon):
    done = programs.pipetraced("-n", "-f", daemon.config_file, env=daemon.env)
    assert done.returncode == 0, done.stderr
    return done


def expect(daemon, concern):
    wait_until(lambda: daemon.status()["healthy"] == (concern is None), "the status")
    head = daemon.ctl("status").stdout.split("\n\n")[0]
    if concern is None:
        assert head.endswith(": healthy") and daemon.status()["concerns"] == []
    else:
        assert "NEEDS ATTENTION" in head and concern in head
        assert concern in daemon.status()["concerns"][0]


def test_failed_reload_shows_until_one_succeeds(start_daemon, sink):
    daemon = start_daemon(sink, exporters=metrics.EXPORTER)
    good = daemon.config_file.read_text()
    expect(daemon, None)
    daemon.reload(make_config(sink, receiver={"secrte": "x"}))
    expect(daemon, 'did you mean "secret"')
    daemon.kill(*daemon.pids("ledger"))
    metrics.wait_for(daemon, 1, "pipetrace_reload_failed")
    expect(daemon, "the old configuration serves")
    daemon.config_file.write_text(good)
    assert daemon.reload() == "reloaded"
    expect(daemon, None)
    metrics.wait_for(daemon, 0, "pipetrace_reload_failed")


def test_warnings_do_not_hide_why_a_reload_failed(daemon):
    unset = "".join(f"      - ${{env:UNSET_{n}}}\n" for n in range(20))
    daemon.config_file.write_text(
        f"receivers:\n  gitlab:\n    traces:\n      refs:\n{unset}    secrte: x\n")
    assert 'did you mean "secret"' in daemon.reload()


@pytest.mark.root
@pytest.mark.parametrize("role", ["signer", "worker", "master"])
def test_check_warns_of_a_file_that_only_root_can_read(make_daemon, ca, folder, role):
    identity, secret = ca.server(), folder / "secret"
    secret.write_text(SECRET)
    daemon = make_daemon(make_config(receiver={"tls": identity.config,
                                               "secret": f"${{file:{secret}}}"}))
    assert (check(daemon).stdout, check(daemon).stderr) == ("configuration OK\n", "")
    file = {"signer": identity.key, "worker": secret, "master": daemon.config_file}[role]
    file.chmod(0o600)
    done = check(daemon)
    warning, = done.stderr.splitlines()
    assert f"a reload would fail for the {role}" in warning and f"cannot read {file}" in warning
    assert "not for a reload" in done.stdout
    assert f"cannot read {file}" in daemon.start().reload()


@pytest.mark.parametrize("begins, ends, warning", [
    (-80, 10, "expires at"), (-60, 30, None), (-3, 3, None), (-5, 1, "expires at"),
    (-90, -1, "expired at"), (1, 90, "is not valid until")])
def test_check_judges_a_certificate_by_its_lifetime(make_daemon, ca, begins, ends, warning):
    identity = ca.dated(time.time() + begins * DAY, time.time() + ends * DAY)
    said = check(make_daemon(make_config(receiver={"tls": identity.config}))).stderr
    assert f"{KEY}: the certificate {warning}" in said if warning else said == ""


def test_certificate_nears_its_end_in_service_and_is_renewed(start_daemon, sink, ca):
    ends = int(time.time()) + 14 * DAY + 3
    daemon = start_daemon(sink, receiver={"tls": ca.dated(ends - 90 * DAY, ends).config},
                          exporters=metrics.EXPORTER)
    daemon.wait_for_log(f"{KEY} expires at")
    expect(daemon, f"{KEY} expires at")
    scrape = metrics.wait_for(daemon, 1, "pipetrace_certificate_expiring", key=KEY)
    assert scrape.total("pipetrace_certificate_expiry_timestamp_seconds") == ends
    daemon.reload_fully(make_config(sink, receiver={"tls": ca.server().config},
                                    exporters=metrics.EXPORTER))
    expect(daemon, None)
    metrics.wait_for(daemon, 0, "pipetrace_certificate_expiring", key=KEY)


def test_an_exporters_certificate_is_watched_too(start_daemon, sink, ca):
    old = ca.dated(time.time() - 90 * DAY, time.time() - DAY)
    expect(start_daemon(sink, exporter={"tls": old.config}), ".tls.cert_file expired at")


def test_only_an_authenticated_hook_ends_a_streak_of_refusals(start_daemon, sink):
    daemon = start_daemon(sink, exporters=metrics.EXPORTER)
    for _ in range(4):
        assert daemon.post(pipeline(), token="wrong").status == 401
        assert daemon.post(pipeline(), token=None, path="/wp-login.php").status == 404
        assert daemon.request("GET", PATH).status == 405
        assert daemon.raw(f"POST {PATH} HTTP/1.1\r\nBad\x01: y\r\n\r\n".encode()).status == 400
        assert daemon.request("GET", "/health").status == 200
    assert daemon.post(pipeline(), token="wrong").status == 401
    metrics.wait_for(daemon, 5, "pipetrace_unauthorized_streak")
    expect(daemon, "the last 5 webhooks were unauthorized")
    daemon.store(pipeline())
    metrics.wait_for(daemon, 0, "pipetrace_unauthorized_streak")
    expect(daemon, None)


def age_backlog(daemon, seconds):
    edit(daemon, f"UPDATE spool SET arrived = arrived - {seconds * 1000}")


def test_a_backend_that_keeps_failing_for_a_minute(daemon, sink):
    sink.stop()
    daemon.store(pipeline())
    wait_until(lambda: daemon.exporter()["oldest_age_seconds"] > 0.5, "several failures")
    assert daemon.exporter()["state"] == "retrying"
    expect(daemon, None)
    age_backlog(daemon, 61)
    expect(daemon, "otlp_http keeps failing, and spans have waited 1m 0")
    assert "Failed to connect" in daemon.status()["concerns"][0]
    assert daemon.request("GET", "/health").status == 200
    sink.start()
    expect(daemon, None)


def test_one_failed_request_is_no_concern_until_the_backlog_is_old(start_daemon, sink):
    sink.default = Answer(503)
    daemon = start_daemon(sink, exporter={
        "retry_on_failure": {"initial_interval": "1m", "max_interval": "1m"}})
    daemon.store(pipeline())
    for seconds, concern in [(300, None), (301, "is behind: its oldest spans have waited 10m")]:
        age_backlog(daemon, seconds)
        wait_until(lambda: daemon.exporter()["state"] == "retrying", "a failure")
        expect(daemon, concern)


def test_a_backlog_over_half_its_limit(start_daemon, sink):
    sink.default = Answer(hold=threading.Event())
    daemon = start_daemon(sink, exporter={"sending_queue": {"max_size": "1MiB"}})
    while daemon.exporter()["backlog_bytes"] <= 512 * 1024:
        assert daemon.status()["healthy"]
        daemon.store(wide())
    expect(daemon, "otlp_http is behind: its backlog is ")
    sink.default.hold.set()
    expect(daemon, None)


def test_a_destination_that_keeps_failing(start_daemon, sink, make_sink):
    chat = make_sink()
    chat.stop()
    daemon = start_daemon(sink, notify={"webhook": {
        "url": chat.url, "events": ["digest"], "retry_on_failure": QUICK}})
    arrived = int(time.time() - 61) * 1000
    edit(daemon, f"INSERT INTO spool SELECT (2 << 56) + 1, id, {arrived}, 1, '{{}}' "
                 "FROM queues WHERE name = 'notify.webhook'")
    expect(daemon, "notify.webhook keeps failing, and notices have waited 1m 0")
