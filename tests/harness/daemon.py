"""The real daemon, run from a config that a test gives as a dict."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import uuid
from pathlib import Path

import yaml

from . import client, payloads, processes, programs, records
from .client import Reply
from .wait import TIMEOUT, wait_until

PATH = "/v0.1/traces"
SECRET = "test-webhook-secret"
JOB_TOKEN = "test-job-token"

_READY = re.compile(r"ready on (https?)://\S+:(\d+)\b.*\n")
_ALSO = re.compile(r"also on https?://\S+:(\d+)\b.*\n")
_RELOADED = re.compile(r"(reloaded|reload failed.*)\n")
_DIED = re.compile(r"\b(\d+) died")


def merge(base, changes):
    """`base` with `changes` laid over it, at every depth. None removes a key."""
    merged = dict(base)
    for key, value in (changes or {}).items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = merge(merged.get(key) or {}, value)
        else:
            merged[key] = value
    return merged


def make_config(sink=None, receiver=None, exporter=None, **sections):
    """A config for a free loopback port and SECRET that exports to `sink`, else to `debug`.

    `receiver` and `exporter` change receivers.gitlab and exporters.otlp_http; other arguments
    change the top-level section of their name.
    """
    config = {
        "daemon": {"workers": 1},
        "receivers": {"gitlab": merge({"endpoint": "127.0.0.1:0", "secret": SECRET}, receiver)},
        "processors": {"batch": {"timeout": "10ms"}},
        "service": {"pipelines": {"traces": {"receivers": ["gitlab"], "processors": ["batch"]}}},
    }
    if sink:
        retry = {"initial_interval": "20ms", "max_interval": "100ms"}
        config["exporters"] = {
            "otlp_http": merge({"endpoint": sink.url, "retry_on_failure": retry}, exporter)}
        config["service"]["pipelines"]["traces"]["exporters"] = ["otlp_http"]
    return merge(config, sections)


class Daemon:
    """Keeps its config, output and state in `folder`. As a context, it ends with close().

    `tls` is the client context for an HTTPS listener; `popen` goes to subprocess.Popen.
    """

    def __init__(self, folder, config, env=None, tls=None, args=(), command=None, **popen):
        self.folder = Path(folder)
        self.config_file = self.folder / "pipetrace.yaml"
        self.state_dir = self.folder / "state"
        self.env, self.tls = env, tls
        self.master = self.scheme = self.port = None
        self.ports = []  # of all listeners, in the order that they had at the start
        self.expected_deaths = set()
        self.expects_malformed = False
        self.make_state = None  # a function that may prepare a missing state_dir before a start
        self._args, self._popen = args, popen
        self._command = command or [programs.PIPETRACED]
        self._log, self._stdout = self.folder / "stderr.log", self.folder / "stdout.log"
        self._log.touch()
        self._checked, self._link = 0, None
        self.configure(config)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def configure(self, config):
        """Write the config file, for the next start or reload."""
        self.config = merge({"daemon": {"state_dir": str(self.state_dir)}}, config)
        self.config_file.write_text(yaml.dump(self.config, None, yaml.CSafeDumper, sort_keys=False))
        self.config_file.chmod(0o644)

    # Life cycle

    def launch(self):
        if self.make_state and not self.state_dir.exists():
            self.make_state(self.state_dir)
        with self._log.open("ab") as log, self._stdout.open("ab") as stdout:
            self.master = subprocess.Popen(
                [*self._command, "-f", self.config_file, *self._args],
                stdin=subprocess.DEVNULL, stdout=stdout, stderr=log, start_new_session=True,
                env=programs.environment(self.env), **self._popen)

    def start(self):
        already = len(self.log)
        self.launch()

        def ready():
            assert self.running, f"the daemon exited with {self.master.returncode}:\n{self.log}"
            return _READY.search(self.log, already)
        line = wait_until(ready, lambda: f"the daemon to start:\n{self.log}")
        self.scheme, self.port = line[1], int(line[2])
        self.ports = [self.port, *map(int, _ALSO.findall(self.log, already))]
        return self

    @property
    def running(self):
        return self.master is not None and self.master.poll() is None

    def stop(self):
        self.master.terminate()
        self.wait_for_exit()

    def wait_for_exit(self):
        """Insist on exit status 0, with no process left behind."""
        wait_until(lambda: not self.running and not self.processes(),
                   lambda: f"the daemon to stop: {self.processes()}\n{self.log}")
        assert self.master.returncode == 0, self.log

    def restart(self):
        self.stop()
        return self.start()

    def reload(self, config=None):
        """Send SIGHUP, with a new config if given, and return the master's verdict."""
        if config:
            self.configure(config)
        already = len(self.log)
        self.master.send_signal(signal.SIGHUP)
        return wait_until(lambda: _RELOADED.search(self.log, already),
                          lambda: f"the reload:\n{self.log}")[0].strip()

    def reload_fully(self, config=None):
        """reload(), insisting on success, and waiting until every outdated process has gone."""
        old = set(self.pids("worker"))
        assert self.reload(config) == "reloaded"

        def handed_over():
            roster = self.status()["processes"]
            return roster and not any(each["leaving"] or each["pid"] in old for each in roster)
        wait_until(handed_over, lambda: f"the old processes to leave:\n{self.log}")

    def kill(self, pid, signum=signal.SIGKILL):
        """Signal one of this daemon's processes, whose death then is no fault."""
        assert pid in self.pids()
        self.expected_deaths.add(pid)
        os.kill(pid, signum)

    @contextlib.contextmanager
    def frozen(self, role):
        """Keep a role's one process, or one by id, from running, as a busy machine might."""
        pid, = [role] if role in self.pids() else self.pids(role)
        os.kill(pid, signal.SIGSTOP)
        try:
            wait_until(lambda: processes.is_stopped(pid), f"{role} to stop")
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):  # the test has killed it
                os.kill(pid, signal.SIGCONT)

    def kill_all(self):
        """SIGKILL every process. All are frozen first, so that none reacts to another's end."""
        def none_left():
            pids = self.pids()
            self.expected_deaths.update(pids)
            for signum in (signal.SIGSTOP, signal.SIGKILL):
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signum)
            return not pids
        wait_until(none_left, "the killed processes to end")
        self.master.wait()

    def close(self):
        """Stop, by force if need be, and judge the log."""
        try:
            if self.running:
                self.stop()
        finally:
            if self.master:
                self.kill_all()
        self.check_log()

    def processes(self):
        return processes.in_session(self.master.pid)

    def pids(self, role=None):
        """The live processes of a role, such as "worker"; by default, all."""
        return [process.pid for process in self.processes()
                if role is None or process.name == f"pipetrace-{role}"]

    def analyst(self):
        """Its process, which runs only once there has been a question."""
        done = self.ctl("report", "--repo", "no/such-project")
        assert done.returncode == 0, done.stderr
        pid, = self.pids("analyst")
        return pid

    # Output

    @property
    def log(self):
        return self._log.read_bytes().decode(errors="surrogateescape")

    @property
    def stdout(self):
        return self._stdout.read_bytes().decode(errors="surrogateescape")

    def wait_for_log(self, pattern):
        return wait_until(lambda: re.search(pattern, self.log),
                          lambda: f"{pattern!r} in the log:\n{self.log}")

    def wait_for_stdout(self, text):
        wait_until(lambda: text in self.stdout, lambda: f"{text!r} in:\n{self.stdout}")
        return self.stdout

    def check_log(self):
        """Fail on a sanitizer report or an unexpected death since the last check."""
        log = self.log
        fresh, self._checked = log[self._checked:], len(log)
        assert not programs.SANITIZER_REPORT.search(fresh), fresh
        assert self.expects_malformed or "malformed message" not in fresh, fresh
        assert set(map(int, _DIED.findall(fresh))) <= self.expected_deaths, fresh

    # Clients

    @property
    def url(self):
        return f"{self.scheme}://127.0.0.1:{self.port}"

    def connect(self, tls=None, source=None):
        """A connected socket, through TLS if the listener speaks it."""
        sock = socket.socket()
        sock.settimeout(TIMEOUT)
        if source:
            sock.bind((source, 0))
        sock.connect((b"127.0.0.1", self.port))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.scheme == "https":
            return (tls or self.tls).wrap_socket(sock, server_hostname="127.0.0.1")
        return sock

    def request(self, method, path, body=None, headers=None, tls=None):
        """One request on a connection of its own. An iterator as body is sent in chunks."""
        if method == "POST" and isinstance(body, bytes):
            if self._link:
                return self._link.post(path, body, merge(headers or {}, {"Connection": None}))
            with self.connect(tls) as sock:
                return client.post(sock, path, body, headers or {})
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as link:
            link.sock = self.connect(tls)
            with contextlib.suppress(ConnectionError):  # a refusal may come before the body
                link.request(method, path, body, headers or {})
            return Reply.read(link.getresponse())

    @contextlib.contextmanager
    def one_connection(self):
        """Meanwhile all posts share a connection, which is cheaper. Only one thread may post."""
        with contextlib.closing(client.Link(self.connect)) as self._link:
            yield
        self._link = None

    def raw(self, data):
        """Send these very bytes and read one reply."""
        with self.connect() as sock:
            with contextlib.suppress(ConnectionError):
                sock.sendall(data)
            return read_reply(sock)

    def post(self, body, headers=None, token=SECRET, path=PATH, tls=None):
        """Deliver a webhook as GitLab does. A token or header of None is left out."""
        kind = body.get("object_kind") if isinstance(body, dict) else "pipeline"
        usual = {"Content-Type": "application/json", "User-Agent": "GitLab/19.2.0",
                 "X-Gitlab-Event": payloads.EVENTS.get(kind, "Other Hook"),
                 "X-Gitlab-Token": token, "Idempotency-Key": str(uuid.uuid4()),
                 "Connection": "close"}
        headers = merge({}, {**usual, **(headers or {})})
        return self.request("POST", path, payloads.encode(body), headers, tls)

    def store(self, body, **options):
        """post(), insisting that the event is stored."""
        reply = self.post(body, **options)
        assert reply.outcome == (200, "stored"), reply

    def push(self, url, lines, token=JOB_TOKEN):
        """Post steps as curl --data-binary does."""
        return self.request("POST", f"/steps?job={url}", payloads.encode(
            lines.encode() if isinstance(lines, str) else lines), {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/x-www-form-urlencoded"})

    def settle(self, sink, **options):
        """Return every span that the events so far have given, sentinels aside.

        Delivery is in order, so once a new sentinel pipeline has arrived nothing earlier is due.
        The sentinel's ref is main; `options` go to post().
        """
        sentinel = payloads.pipeline([], name="sentinel")
        self.store(sentinel, **options)
        sink.wait_for(trace_id=payloads.trace_id(sentinel))
        spans = sink.spans
        spans[:] = [span for span in spans if span.name != "RUN sentinel"]
        return spans

    def ctl(self, *args, **options):
        return programs.pipetracectl("-f", self.config_file, *args, env=self.env, **options)

    def rows(self, query, *parameters):
        with contextlib.closing(sqlite3.connect(
                f"file:{self.state_dir}/ledger.db?mode=ro", uri=True)) as database:
            if re.search(r"(FROM|JOIN) (attempts|steps)\b", query):
                records.show_as_rows(database)
            return database.execute(query, parameters).fetchall()

    def status(self):
        done = self.ctl("status", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def exporter(self, index=0):
        return self.status()["exporters"][index]

    def wait_for_health(self, status, timeout=TIMEOUT):
        wait_until(lambda: self.request("GET", "/health").status == status,
                   lambda: f"/health to be {status}:\n{self.log}", timeout)


def read_reply(sock):
    """The next final reply on a socket."""
    with http.client.HTTPResponse(sock) as response:
        response.begin()
        return Reply.read(response)
