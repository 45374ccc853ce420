"""What a webhook would have been told, had there been a check after every run of a ledger."""

import json
from dataclasses import dataclass

from . import programs


@dataclass
class Told:
    runs: int  # that had ended by then
    id: str
    event: str
    finding: dict


def notices(daemon, first_check=1, every=1):
    done = programs.run(programs.BUILD / "helpers" / "relive", daemon.state_dir / "ledger.db",
                        first_check, every, env=programs.KEEP_HEAP, timeout=3600)
    assert (done.returncode, done.stderr) == (0, "")
    told = []
    for line in done.stdout.splitlines():
        runs, text = line.split("\t", 1)
        body = json.loads(text)
        told.append(Told(int(runs), body["id"], body["event"], body["finding"]))
    assert len({each.id for each in told}) == len(told)
    return told
