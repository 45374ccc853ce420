"""Fixtures for every suite that runs the real programs."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import certs, programs  # noqa: E402
from harness.daemon import Daemon, make_config  # noqa: E402
from harness.sink import Sink  # noqa: E402


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")
    if item.get_closest_marker("shared") and not programs.SHARED.is_dir():
        pytest.skip("needs ../shared")


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed"):
        for line in report.capstdout.splitlines():
            if line.startswith("MEASURED"):
                terminalreporter.write_line(line)


@contextlib.contextmanager
def _open_folder(parent=None):
    # Unlike tmp_path, other users can enter it, and it is short enough for a socket's name.
    with tempfile.TemporaryDirectory(prefix="pipetrace-", dir=parent) as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture
def folder():
    """A temporary folder that the daemon can still enter after dropping root."""
    with _open_folder() as path:
        yield path


@pytest.fixture(scope="session")
def ca():
    with _open_folder() as path:
        yield certs.Authority(path)


@pytest.fixture(scope="session")
def server_cert(ca):
    return ca.server()


@pytest.fixture
def make_sink():
    """Starts further backends; takes the arguments of Sink."""
    with contextlib.ExitStack() as stack:
        def make(kind=Sink, **options):
            backend = stack.enter_context(kind(**options))
            stack.callback(backend.check)
            return backend
        yield make


@pytest.fixture
def sink(make_sink):
    return make_sink()


@pytest.fixture
def daemon_home():
    """The parent of each daemon's folder, and its Daemon.make_state. A suite may override it."""
    return None, None


@pytest.fixture
def make_daemon(make_sink, daemon_home):  # the backends must outlive the daemons, which flush
    """Prepares a Daemon from a config, without starting it. Its log is judged after the test."""
    parent, make_state = daemon_home
    with contextlib.ExitStack() as stack:
        def make(config, **options):
            path = stack.enter_context(_open_folder(parent))
            daemon = stack.enter_context(Daemon(path, config, **options))
            daemon.make_state = make_state
            stack.callback(lambda: print(daemon.log.encode(errors="replace").decode()))
            return daemon
        yield make


@pytest.fixture
def start_daemon(make_daemon, ca):
    """Starts a daemon; takes the arguments of make_config, and `env`."""
    def start(sink=None, env=None, **changes):
        return make_daemon(make_config(sink, **changes), env=env, tls=ca.context()).start()
    return start


@pytest.fixture
def daemon(start_daemon, sink):
    """A daemon of the test's own, with the default config, exporting to `sink`."""
    return start_daemon(sink)


@pytest.fixture(scope="session")
def _common():
    with _open_folder() as path, Sink() as sink, Daemon(path, make_config(sink)) as daemon:
        yield daemon.start(), sink


@pytest.fixture
def common_sink(_common):
    """The backend of `common_daemon`, holding only what arrives during this test."""
    daemon, sink = _common
    daemon.settle(sink)
    sink.requests.clear()
    return sink


@pytest.fixture
def common_daemon(_common):
    """A default daemon that many tests share, to save its start. Only send it requests."""
    daemon, sink = _common
    yield daemon
    daemon.check_log()
    sink.check()
