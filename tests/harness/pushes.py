"""The wait of each push, worked out second by second from GitHub's runs, apart from the product."""

from bisect import bisect_left
from dataclasses import dataclass, field

AWAITED = {"push", "pull_request", "pull_request_target", "merge_group"}
FAILED = {"failure", "timed_out", "startup_failure"}


@dataclass
class Push:
    created: int
    runs: list = field(default_factory=list)
    replaced: float = float("inf")

    @property
    def wait(self):
        return len(set().union(*(
            run["seconds"][:bisect_left(run["seconds"], self.replaced)] for run in self.runs)))

    @property
    def passed(self):
        last = {(run["workflow"], run["event"] == "push"): run for run in self.runs}
        return all(run["conclusion"] == "success" for run in last.values())


def of(runs, default_branch="main"):
    """A run is {workflow, event, branch, sha, conclusion, created_at, seconds}.

    `seconds` are those in which it was unfinished, and none if nothing ran.
    """
    def never_passes(workflow):
        results = [run["conclusion"] for run in runs if run["workflow"] == workflow]
        return "success" not in results and sum(each in FAILED for each in results) >= 5

    idle = set(filter(never_passes, {run["workflow"] for run in runs}))
    pushes, latest = {}, {}
    for run in sorted(runs, key=lambda run: run["created_at"]):
        if (run["event"] not in AWAITED or not run["seconds"] or run["workflow"] in idle
                or run["branch"].startswith(("renovate/", "dependabot/"))):
            continue
        on_default = run["event"] == "push" and run["branch"] == default_branch
        key = run["sha"], run["branch"], on_default
        if key not in pushes:
            pushes[key] = Push(run["created_at"])
            if not on_default:
                if run["branch"] in latest:
                    latest[run["branch"]].replaced = run["created_at"]
                latest[run["branch"]] = pushes[key]
        pushes[key].runs.append(run)
    return list(pushes.values())
