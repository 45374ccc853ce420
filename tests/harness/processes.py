"""The live processes of one session, from /proc."""

import contextlib
import os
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


def in_session(session):
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):  # it has just ended
            if os.getsid(pid) != session:
                continue
            state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
            argv0 = Path(f"/proc/{pid}/cmdline").read_text().partition("\0")[0]
            if state not in "ZX":
                found.append(Process(pid, int(parent), os.path.basename(argv0)))
    return found
