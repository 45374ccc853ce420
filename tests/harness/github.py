"""GitHub's runs, jobs and deliveries, with the span ids of the Collector's githubreceiver.

Builders take times as seconds after payloads.EPOCH. A run and a job are the objects that both
webhooks and the REST API hold.
"""

import hashlib
import hmac
import json
import uuid
from contextlib import closing
from urllib.parse import urlencode

from . import client, payloads

PATH = "/github"
INSTANCE = "https://github.com"
USER = {"login": "rcommitter", "id": 7, "type": "User"}
_WORKFLOW_NAMES = {}  # by run id


def stamp(seconds):
    if seconds is None:
        return None
    return payloads.clock(seconds, "T") + "Z"


def repository(path="acme/shop", id=None, instance=INSTANCE):
    owner, name = path.split("/")
    return {"id": id or int(_digest(path)[:7], 16), "name": name, "full_name": path,
            "owner": {"login": owner}, "html_url": f"{instance}/{path}", "private": True,
            "visibility": "private", "default_branch": "main"}


def _brief(repo):
    return {key: repo[key] for key in ("id", "name", "full_name", "owner", "html_url", "private")}


def pull_request(number, branch, sha=payloads.SHA, head=None, base=None):
    """As a run lists it. `head` and `base` are repositories."""
    return {"id": 9000 + number, "number": number,
            "head": {"ref": branch, "sha": sha, "repo": {"id": (head or repository())["id"]}},
            "base": {"ref": "main", "repo": {"id": (base or repository())["id"]}}}


def run(id=None, created=0, ended=100, conclusion="success", repo=None, fork=None, attempt=1,
        started=None, branch="main", sha=payloads.SHA, event="push", name="CI", file="ci.yml",
        pull=None, run_name=None, **fields):
    """Without a conclusion it is in progress. `pull` is a pull request's number.

    `name` is the workflow's. A `run-name` takes its place in the run, and is the title too.
    """
    id, repo = id or payloads.new_id(), repo or repository()
    pulls = [pull_request(pull, branch, sha, fork or repo, repo)] if pull else []
    _WORKFLOW_NAMES[id] = name
    return {"id": id, "name": run_name or name, "display_title": run_name or "A commit's title",
            "path": f".github/workflows/{file}", "run_number": 1,
            "workflow_id": int(_digest(file)[:6], 16), "run_attempt": attempt, "event": event,
            "head_branch": branch, "head_sha": sha, "pull_requests": pulls,
            "status": "completed" if conclusion else "in_progress", "conclusion": conclusion,
            "html_url": f"{repo['html_url']}/actions/runs/{id}", "created_at": stamp(created),
            "run_started_at": stamp(created if started is None else started),
            "updated_at": stamp(ended), "actor": USER, "triggering_actor": USER,
            "head_commit": {"id": sha, "message": payloads.COMMIT_MESSAGE,
                            "timestamp": stamp(created - 5),
                            "author": {"name": "Robin Committer", "email": "robin@example.com"}},
            "repository": _brief(repo), "head_repository": _brief(fork or repo), **fields}


def step(name, started, ended, conclusion="success"):
    return {"name": name, "status": "completed", "conclusion": conclusion,
            "started_at": stamp(started), "completed_at": stamp(ended)}


def job(run, name="test", created=1, started=5, ended=90, conclusion="success", steps=(),
        labels=("ubuntu-latest",), id=None, **fields):
    """With `started` None it has had no runner, and GitHub repeats its creation as its start."""
    id, ran = id or payloads.new_id(), started is not None
    return {"id": id, "run_id": run["id"], "run_attempt": run["run_attempt"], "name": name,
            "workflow_name": run["name"], "head_branch": run["head_branch"],
            "head_sha": run["head_sha"], "html_url": f"{run['html_url']}/job/{id}",
            "status": "completed" if conclusion else "in_progress" if ran else "queued",
            "conclusion": conclusion, "created_at": stamp(created),
            "started_at": stamp(started if ran else created),
            "completed_at": stamp(ended) if conclusion else None, "labels": list(labels),
            "steps": [{**each, "number": n} for n, each in enumerate(steps, 1)],
            "runner_id": 2 if ran else None, "runner_name": "GitHub Actions 2" if ran else None,
            "runner_group_name": "GitHub Actions" if ran else None, **fields}


def _envelope(repo):
    return {"repository": repo or repository(), "sender": USER}


def workflow(run):
    titled = run.get("display_title") == run["name"] and run["id"] in _WORKFLOW_NAMES
    return {"id": run["workflow_id"], "path": run["path"], "state": "active",
            "name": _WORKFLOW_NAMES[run["id"]] if titled else run["name"]}


def run_hook(run, repo=None):
    return {"action": "requested" if run["status"] == "queued" else run["status"],
            "workflow_run": run, **_envelope(repo),
            "workflow": workflow(run)}


def job_hook(job, repo=None, **fields):
    return {"action": job["status"], "workflow_job": job, **_envelope(repo), **fields}


def hooks(run, jobs, repo=None):
    """The final deliveries of a run, in their usual order."""
    return [*(job_hook(each, repo) for each in jobs), run_hook(run, repo)]


def history_hooks(project, number, sha, branch, created, jobs):
    """One passing run. `jobs` is {name: (queued_seconds, started, finished)}."""
    repo = repository(project)
    whole = run(number, created, max(times[2] for times in jobs.values()), repo=repo, sha=sha,
                branch=branch)
    return hooks(whole, [job(whole, name, started - queued, started, finished)
                         for name, (queued, started, finished) in jobs.items()], repo)


def _headers(data, secret, signed=None):
    kind = next((key for key in ("workflow_job", "workflow_run") if key.encode() in data), "ping")
    headers = {"Content-Type": "application/json", "User-Agent": "GitHub-Hookshot/1049d02",
               "X-GitHub-Event": kind, "X-GitHub-Delivery": str(uuid.uuid4())}
    if secret:
        headers["X-Hub-Signature-256"] = "sha256=" + hmac.digest(
            secret.encode(), signed or data, "sha256").hex()
    return headers


def deliver(daemon, body, secret, path=PATH, form=False, headers=None):
    """Post as GitHub does, which signs the bytes that it sends. Without a secret it does not."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    sent = urlencode({"payload": data}).encode() if form else data
    usual = {**_headers(data, secret, sent), "Connection": "close"}
    if form:
        usual["Content-Type"] = "application/x-www-form-urlencoded"
    return daemon.request("POST", path, sent, {**usual, **(headers or {})})


def deliver_all(daemon, bodies, secret):
    """Posts a history in order, over one connection, and insists on each 200."""
    with closing(client.Link(daemon.connect)) as link:
        for body in bodies:
            data = json.dumps(body).encode()
            reply = link.post(PATH, data, _headers(data, secret))
            assert reply.status == 200, reply


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def trace_id(run):
    return _digest(f"{run['id']}{run['run_attempt']}t")[:32]


def run_span_id(run):
    return _digest(f"{run['id']}{run['run_attempt']}s")[16:32]


def job_span_id(job):
    return _digest(f"{job['id']}-j")[16:32]


def queue_span_id(job):
    return _digest(f"{job['id']}-q")[16:32]


def step_span_id(job, name):
    return _digest(f"{job['id']}-{name}-s")[16:32]
