"""The daemon, listening with TLS and exporting to a real Collector."""

import pytest

from otelcol import Collector


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as running:
        yield running


@pytest.fixture
def start_relay(collector, start_daemon, server_cert):  # the Collector must outlive the daemon
    """Starts a daemon in front of `collector`; takes the arguments of make_config."""
    def start(**changes):
        daemon = start_daemon(collector, receiver={"tls": server_cert.config}, **changes)
        assert daemon.scheme == "https"
        return daemon
    return start


@pytest.fixture
def relay(start_relay):
    return start_relay()
