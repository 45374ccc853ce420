"""The live processes of one session, from /proc."""

import ctypes
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Process:
    pid: int
    parent: int
    name: str  # the last part of argv[0]

    def status(self, field):
        """The words of one line of /proc/PID/status, such as Uid."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return dict(line.split(":", 1) for line in lines)[field].split()


def pss_kib(pid):
    return int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])


def _read(pid, name):
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read().decode()


def _stat(pid):
    """The fields after the name, which may hold spaces."""
    return _read(pid, "stat").rpartition(")")[2].split()


def is_stopped(pid):
    return _stat(pid)[0] == "T"


def cpu_seconds(pid):
    """From the process's own clock, since /proc counts in hundredths of a second."""
    clock = ctypes.c_int()
    error = ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    if error:
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def children_cpu_seconds(pid):
    """Of those that it has waited for."""
    fields = _stat(pid)
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def bytes_written(pid):
    """What it has caused to be sent to a disk, in whole pages."""
    return int(re.search(r"^write_bytes: (\d+)", Path(f"/proc/{pid}/io").read_text(), re.M)[1])


def memory(pid):
    """Every writable page that is resident. Needs root."""
    pages = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as mem:
        smaps = Path(f"/proc/{pid}/smaps").read_text()
        for start, end, rss in re.findall(r"^(\w+)-(\w+) rw.*?^Rss: +(\d+)", smaps, re.M | re.S):
            size = int(end, 16) - int(start, 16)
            if int(rss) and size < 1 << 27:  # larger ones are a sanitizer's shadow
                mem.seek(int(start, 16))
                pages.append(mem.read(size))
    return b"".join(pages)


def in_session(session):
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.getsid(pid) != session:
                continue
            state, parent = _stat(pid)[:2]
            argv0 = _read(pid, "cmdline").partition("\0")[0]
        except OSError:  # it has just ended
            continue
        if state not in "ZX":
            found.append(Process(pid, int(parent), os.path.basename(argv0)))
    return found
