"""What makes thousands of end-to-end tests quick."""

import contextlib
import gc
import os
import shutil
import sqlite3
import subprocess
import zlib

import pytest

from harness import programs

# These test starts, files and durability, so each daemon makes its own database, on the disk.
ON_DISK = ["daemon/*", "delivery/test_faults.py", "storage/test_readers.py",
           "storage/test_storage.py", "test_*upgrade.py"]
MEMORY = "/dev/shm"
# Those that mostly wait alternate with those that mostly compute.
LONGEST = """commenting links news capacity company pages push_waits slower runners github_app
    failures destinations slowdowns_real late namesakes api_messages real_noise api slowdowns
    github_api waits backends shares api_limits metrics model series_shares limits faults
    audiences size_limit rest test_reports suite_trials digest junit""".split()


def pytest_collection_modifyitems(items):
    """A worker takes a file at a time. The longest come first, so that all workers end together.

    The others are mixed, since some folders mostly wait and others mostly compute.
    """
    def place(item):
        name = item.path.stem.removeprefix("test_")
        return (LONGEST.index(name) if name in LONGEST else len(LONGEST),
                zlib.crc32(f"{item.path.parent.name}/{name}".encode()))
    items.sort(key=place)


def pytest_collection_finish():
    """Collecting garbage would otherwise walk through all tests and large histories, often."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def copy_empty_ledger(tmp_path_factory):
    """Spares a daemon the migrations from format 0, which are a quarter of its start."""
    folder = tmp_path_factory.mktemp("ledger")
    subprocess.run([programs.BUILD / "helpers" / "empty_ledger"], cwd=folder, check=True)
    empty = (folder / "ledger.db").read_bytes()

    def copy(state_dir):
        file = state_dir / "ledger.db"
        state_dir.mkdir(0o700)
        file.touch(0o600)
        file.write_bytes(empty)
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.executescript("PRAGMA synchronous = OFF;"
                                   "UPDATE meta SET value = random() WHERE name = 'epoch'")
    return copy


@pytest.fixture(scope="session")
def memory():
    """A folder in which a sync costs nothing, if it has room. A container's often has not."""
    roomy = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 2 << 30
    return MEMORY if roomy else None


@pytest.fixture
def daemon_home(request, memory, copy_empty_ledger):
    return (None, None) if any(map(request.path.match, ON_DISK)) else (memory, copy_empty_ledger)
