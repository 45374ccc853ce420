"""Deadlines, caps and access rules on the public listener."""

import collections
import contextlib
import itertools
import re
import resource
import select
import socket
import ssl
import threading
import time
from pathlib import Path

import pytest
from harness import processes, programs
from harness.daemon import PATH, SECRET, make_config, read_reply
from harness.payloads import encode, pipeline, signature_headers
from harness.wait import wait_until

SIGNING = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
PATIENT = {"handshake_timeout": "10m", "header_timeout": "10m", "body_timeout": "10m"}


def head(length, headers=None):
    lines = "".join(f"{k}: {v}\r\n" for k, v in (headers or {"X-Gitlab-Token": SECRET}).items())
    return f"POST {PATH} HTTP/1.1\r\nContent-Length: {length}\r\n{lines}\r\n".encode()


def is_closed(sock):
    poller = select.poll()
    poller.register(sock, select.POLLRDHUP)
    return bool(poller.poll(0))


@pytest.fixture
def dial():
    """Opens bare TCP connections, from any loopback address, that close after the test."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:
        yield lambda daemon, source="127.0.0.1": stack.enter_context(
            socket.create_connection(("127.0.0.1", daemon.port), 20, (source, 0)))


@pytest.mark.parametrize("limit, opening, stage", [
    ("handshake_timeout", b"\x16\x03\x01\x30\x00", "handshake"),
    ("header_timeout", b"POST / HTTP/1.1\r\nX-Slow: ", "headers"),
    ("body_timeout", head(100_000), "body")])
def test_trickle_buys_no_time(start_daemon, server_cert, dial, limit, opening, stage):
    daemon = start_daemon(receiver={"limits": {**PATIENT, limit: "200ms"},
                                    "tls": server_cert.config if stage == "handshake" else None})
    sock = dial(daemon)
    sock.sendall(opening)

    def trickle():
        with contextlib.suppress(ConnectionError):
            sock.sendall(b"a")
        return is_closed(sock)
    wait_until(trickle, "the deadline")
    daemon.wait_for_log(f"its {stage} took too long")


@pytest.mark.parametrize("tls", [False, True])
def test_5000_strangers_do_not_lock_gitlab_out(start_daemon, server_cert, dial, tls):
    daemon = start_daemon(receiver={"limits": PATIENT, "tls": server_cert.config if tls else None},
                          daemon={"workers": 2})
    daemon.store(pipeline())
    workers = [p for p in daemon.processes() if p.name == "pipetrace-worker"]
    before = sum(int(p.status("RssAnon")[0]) for p in workers)
    for n in range(5000):
        sock = dial(daemon, f"127.0.1.{n % 50 + 1}")
        if n % 2:
            with contextlib.suppress(ConnectionError):
                sock.sendall(b"\x16\x03\x01\x02\x00\x01" if tls else b"POST /slow HTTP/1.1\r\nA")
        if n % 500 == 499:
            started = time.monotonic()
            daemon.store(pipeline())
            assert time.monotonic() - started < 10  # GitLab's limit
    grown = sum(int(p.status("RssAnon")[0]) for p in workers) - before
    print(f"the workers grew by {grown} KiB")
    # Silent strangers wait in the kernel, so more seats hold a handshake under way.
    assert programs.SANITIZED or grown < 2 * 1024 * (56 if tls else 3)
    assert daemon.log.count("closed to stay within") <= 2 * 10 * 6


def test_oldest_stranger_goes_first_and_friends_stay(start_daemon, dial):
    daemon = start_daemon(receiver={"limits": {**PATIENT, "max_connections": 3}})
    friend, body = dial(daemon), encode(pipeline())
    friend.sendall(head(len(body)) + body)
    assert read_reply(friend).status == 200
    oldest, second, third = (dial(daemon) for _ in range(3))
    wait_until(lambda: is_closed(oldest), "the oldest stranger to go")
    assert not any(map(is_closed, [friend, second, third]))


def test_request_that_has_arrived_is_read_before_the_next_can_evict_it(start_daemon, dial):
    daemon = start_daemon(receiver={"limits": {**PATIENT, "max_connections_per_source": 2}})
    catch_up(daemon)
    with daemon.frozen("worker"):
        queued = [dial(daemon) for _ in range(20)]
        for sock in queued:
            sock.sendall(b"GET /health HTTP/1.1\r\n\r\n")
    assert [read_reply(sock).status for sock in queued] == [200] * 20


def test_one_source_pushes_out_only_its_own(start_daemon, dial):
    daemon = start_daemon(receiver={"limits": {**PATIENT, "max_connections_per_source": 2}})
    other = dial(daemon, "127.0.0.2")
    crowd = [dial(daemon, "127.0.0.3") for _ in range(6)]
    wait_until(lambda: all(map(is_closed, crowd[:4])), "the crowd to thin")
    assert not any(map(is_closed, [other, *crowd[4:]]))


def test_unverified_bodies_share_one_budget(start_daemon, dial):
    daemon = start_daemon(receiver={"secret": None, "signing_token": SIGNING,
                                    "limits": {**PATIENT, "max_unverified_size": "1MiB"}})
    forgers = [dial(daemon) for _ in range(8)]
    for sock in forgers:
        with contextlib.suppress(ConnectionError):
            sock.sendall(head(10**7, signature_headers(SIGNING, b"other")) + b" " * 400_000)
    wait_until(lambda: sum(map(is_closed, forgers)) >= 6, "all but two forgers to go")
    body = pipeline()
    daemon.store(body, headers=signature_headers(SIGNING, body))


CROWD = [f"127.0.0.{n}" for n in range(2, 6)]
KIB = 1024


def signing_only(start_daemon, **limits):
    return start_daemon(receiver={"secret": None, "signing_token": SIGNING,
                                  "limits": {**PATIENT, **limits}})


def signed_hook(size):
    body = encode(pipeline()).ljust(size)
    return head(size, signature_headers(SIGNING, body)) + body


def half_send(sock, size=65 * KIB):
    with contextlib.suppress(ConnectionError):
        sock.sendall(head(10**7, signature_headers(SIGNING, b"other")) + b" " * size)
    return sock


def deliver(sock, request):
    sock.sendall(request)
    return read_reply(sock).outcome


def catch_up(daemon):
    """Connections are taken in order, so this one's reply follows the reading of earlier ones."""
    assert daemon.request("GET", "/health").status == 200


@contextlib.contextmanager
def reconnecting_crowd(daemon, sources):
    """Strangers who keep coming with half a body. Gives a function that waits for more of them."""
    held, done, arrivals = collections.deque(), threading.Event(), [0]

    def run():
        for source in itertools.islice(itertools.cycle(sources), 20_000):
            if done.is_set():
                break
            held.append(half_send(daemon.connect(source=source)))
            if len(held) > 600:
                held.popleft().close()
            arrivals[0] += 1
            if arrivals[0] % 10 == 0:
                catch_up(daemon)

    def wait_for(more):
        goal = arrivals[0] + more
        wait_until(lambda: arrivals[0] >= goal, "the crowd")
    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield wait_for
    finally:
        done.set()
        thread.join()
        for sock in held:
            sock.close()


@pytest.mark.parametrize("trickling", [False, True])
def test_stalled_bodies_give_way_to_signed_hooks(start_daemon, dial, trickling):
    daemon = signing_only(start_daemon)
    crowd = [half_send(dial(daemon, CROWD[n % 4])) for n in range(1008)]
    for n in range(10):
        catch_up(daemon)
        for sock in crowd if trickling else []:
            with contextlib.suppress(ConnectionError):
                sock.send(b" ")
        assert deliver(dial(daemon, f"127.0.2.{n + 1}"), signed_hook(91 * KIB)) == (200, "stored")
    daemon.wait_for_log("closed to stay within max_unverified_size")


def test_trickle_is_no_progress(start_daemon, dial):
    daemon = signing_only(start_daemon, max_unverified_size="1MiB")
    trickler = half_send(dial(daemon), 200 * KIB)
    for _ in range(25):
        time.sleep(0.1)
        trickler.sendall(b" ")
    assert deliver(dial(daemon), signed_hook(900 * KIB)) == (200, "stored")
    wait_until(lambda: is_closed(trickler), "the trickler to go")


def test_announced_length_costs_nothing(start_daemon, dial):
    daemon = signing_only(start_daemon, max_unverified_size="1MiB")
    boasters = [half_send(dial(daemon), 10) for _ in range(20)]
    assert deliver(dial(daemon), signed_hook(900 * KIB)) == (200, "stored")
    assert not any(map(is_closed, boasters))


def test_body_over_the_whole_budget_is_refused(start_daemon, dial):
    daemon = signing_only(start_daemon, max_unverified_size="16KiB")
    assert deliver(dial(daemon), signed_hook(20 * KIB))[0] == 503
    assert deliver(dial(daemon), signed_hook(10 * KIB)) == (200, "stored")


@pytest.mark.parametrize("limit, value", [("max_unverified_size", "4MiB"), ("max_connections", 40)])
@pytest.mark.parametrize("proven", [False, True], ids=["few sources", "many sources, proven"])
def test_slow_large_hook_outlasts_a_reconnecting_crowd(start_daemon, dial, limit, value, proven):
    daemon = signing_only(start_daemon, **{limit: value})
    sources = [f"127.0.{n // 250 + 3}.{n % 250 + 1}" for n in range(2000)] if proven else CROWD
    if proven:
        assert deliver(dial(daemon, "127.0.2.1"), signed_hook(10 * KIB)) == (200, "stored")
    request = signed_hook(2048 * KIB)
    with reconnecting_crowd(daemon, sources) as wait_for_strangers:
        wait_for_strangers(1000)
        sock = dial(daemon, "127.0.2.1")
        for at in range(0, len(request), 256 * KIB):
            sock.sendall(request[at:at + 256 * KIB])
            wait_for_strangers(80)  # more than there is room for
        assert read_reply(sock).outcome == (200, "stored")
    assert f"closed to stay within {limit}" in daemon.log


def test_large_start_buys_a_pause_among_a_crowd_at_its_own_address(start_daemon, dial):
    daemon = signing_only(start_daemon, max_connections_per_source=8)
    sock, request = dial(daemon), signed_hook(2048 * KIB)
    sock.sendall(request[:1024 * KIB])
    crowd = []
    for _ in range(10):
        catch_up(daemon)
        crowd.append(half_send(dial(daemon), 100))
        time.sleep(0.02)
    assert deliver(sock, request[1024 * KIB:]) == (200, "stored")
    assert is_closed(crowd[0])


@pytest.mark.parametrize("limit", ["max_connections", "max_connections_per_source", "descriptors"])
def test_moving_body_keeps_its_connection_among_younger_silent_ones(make_daemon, dial, limit):
    files = (44, 44) if limit == "descriptors" else resource.getrlimit(resource.RLIMIT_NOFILE)
    limits = PATIENT if limit == "descriptors" else {**PATIENT, limit: 20}
    daemon = make_daemon(
        make_config(receiver={"secret": None, "signing_token": SIGNING, "limits": limits}),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, files)).start()
    sock, request, crowd = dial(daemon), signed_hook(640 * KIB), []
    for at in range(0, len(request), 32 * KIB):
        crowd += [dial(daemon) for _ in range(4)]
        catch_up(daemon)
        sock.sendall(request[at:at + 32 * KIB])
        time.sleep(0.01)
    assert read_reply(sock).outcome == (200, "stored")
    assert sum(map(is_closed, crowd)) >= len(crowd) - 20


@pytest.mark.parametrize("body, status, cause", [
    (b"[" * 10**6, 400, "nested"), (b"[" + b"0," * 5 * 10**6 + b"0]", 413, "too many values")],
    ids=["deep", "wide"])
def test_costly_json_is_refused(common_daemon, body, status, cause):
    reply = common_daemon.post(body)
    assert reply.status == status and cause in reply.text


def test_descriptor_limit_neither_spins_nor_locks_out(make_daemon, dial):
    daemon = make_daemon(
        make_config(receiver={"limits": PATIENT}),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))).start()
    for _ in range(200):
        dial(daemon)
    daemon.store(pipeline())
    worker, = daemon.pids("worker")
    before = processes.cpu_seconds(worker)
    time.sleep(0.5)
    assert processes.cpu_seconds(worker) - before < 0.1


def test_refusals_are_logged_at_a_limited_rate(daemon):
    assert {daemon.post({}, token="wrong").status for _ in range(100)} == {401}
    assert 1 <= daemon.log.count("X-Gitlab-Token is wrong") <= 20


def test_allow_from(start_daemon, dial):
    daemon = start_daemon(receiver={"allow_from": ["127.0.0.0/31", "2001:db8::/32"]})
    daemon.store(pipeline())
    assert dial(daemon, "127.0.0.2").recv(1) == b""
    daemon.wait_for_log("127.0.0.2: refused")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_client_certificates(start_daemon, ca, server_cert, folder, version):
    daemon = start_daemon(receiver={"tls": {**server_cert.config, "client_ca_file": str(ca.cert)}})
    daemon.store(pipeline(), tls=ca.context(version, ca.client()))
    for identity in (None, type(ca)(folder, "other").client()):
        with pytest.raises(OSError):
            daemon.post(pipeline(), tls=ca.context(version, identity))


@pytest.mark.root  # to see the workers' descriptors
def test_connections_wake_one_worker_and_spread_over_all(start_daemon, dial):
    daemon = start_daemon(receiver={"limits": PATIENT}, daemon={"workers": 2})
    workers = [Path(f"/proc/{pid}/fdinfo") for pid in daemon.pids("worker")]

    def watched(worker):
        text = "".join(path.read_text() for path in worker.iterdir())
        return [int(mask, 16) for mask in re.findall(r"events: +(\w+)", text)]

    def exclusive():
        return [sum(bool(mask & select.EPOLLEXCLUSIVE) for mask in watched(w)) for w in workers]
    wait_until(lambda: exclusive() == [1, 1], "both workers to listen")
    before = [len(watched(worker)) for worker in workers]
    for _ in range(128):
        sock = dial(daemon)
        sock.sendall(b"GET /health HTTP/1.1\r\n\r\n")
        assert read_reply(sock).status == 200
    assert all(len(watched(worker)) > count for worker, count in zip(workers, before))
