"""Webhook bodies as GitLab sends them, with its id formulas and its signature.

Builders take times as seconds after EPOCH; a string or None goes into the body as it is.
"""

import base64
import hashlib
import hmac
import itertools
import json
import time
from datetime import datetime, timedelta

EPOCH = 1785276000  # 2026-07-28 22:00:00 UTC
INSTANCE = "https://gitlab.example.com"
SHA = "a1b2c3d4e5f60718293a4b5c6d7e8f9012345678"
USER = {"id": 7, "name": "Robin Committer", "username": "rcommitter", "avatar_url": None,
        "email": "robin@example.com"}
RUNNER = {"id": 12, "description": "docker-runner-1", "runner_type": "instance_type",
          "active": True, "is_shared": True, "tags": ["Docker", "linux"]}
COMMIT_MESSAGE = "Mend the checkout page\n\nIt lost the basket.\n"
VARIABLE = {"key": "DEPLOY_PASSWORD", "value": "unmasked-variable-value"}
EVENTS = {"pipeline": "Pipeline Hook", "build": "Job Hook", "push": "Push Hook"}

_ORIGIN = datetime(1970, 1, 1) + timedelta(0, EPOCH)
_ids = itertools.count(2_700_000_000)


def new_id():
    """An id that is higher than every earlier one, and than 2^31."""
    return next(_ids)


def clock(seconds, separator):
    """The UTC date and time of day, in whole seconds."""
    return (_ORIGIN + timedelta(0, seconds)).isoformat(separator, "seconds")


def stamp(seconds):
    if seconds is None or isinstance(seconds, str):
        return seconds
    return clock(seconds, " ") + " UTC"


def nanos(seconds):
    """The span time that is `seconds` after EPOCH, to the millisecond."""
    return EPOCH * 10**9 + round(seconds * 1000) * 10**6


def _elapsed(start, end):
    return end - start if all(isinstance(t, (int, float)) for t in (start, end)) else None


def project(path="acme/shop", id=42, instance=INSTANCE):
    namespace, _, name = path.rpartition("/")
    return {"id": id, "name": name, "description": None, "web_url": f"{instance}/{path}",
            "avatar_url": None, "git_ssh_url": f"git@{instance.partition('//')[2]}:{path}.git",
            "git_http_url": f"{instance}/{path}.git", "namespace": namespace,
            "visibility_level": 0, "path_with_namespace": path, "default_branch": "main",
            "ci_config_path": None}


def job(name="compile", status="success", started=10, finished=40, queued=4.0, **fields):
    """An entry of builds[]. Further arguments replace its fields."""
    return {"id": new_id(), "stage": "build", "name": name, "status": status,
            "created_at": stamp(0), "started_at": stamp(started), "finished_at": stamp(finished),
            "duration": _elapsed(started, finished), "queued_duration": queued,
            "failure_reason": "script_failure" if status == "failed" else None,
            "when": "on_success", "manual": False, "allow_failure": False, "user": dict(USER),
            "runner": None if started is None else dict(RUNNER),
            "artifacts_file": {"filename": None, "size": None}, "environment": None, **fields}


def pipeline(jobs=None, status="success", created=0, finished=100, in_project=None, **fields):
    """A Pipeline Hook, by default with one job. Further arguments go into object_attributes."""
    jobs = [job()] if jobs is None else jobs
    owner = in_project or project()
    number = fields.pop("id") if "id" in fields else new_id()
    return {
        "object_kind": "pipeline",
        "object_attributes": {
            "id": number, "iid": 118, "name": None, "ref": "main", "tag": False, "sha": SHA,
            "before_sha": "0" * 40, "source": "push", "status": status, "detailed_status": status,
            "stages": ["build", "test", "deploy"], "created_at": stamp(created),
            "finished_at": stamp(finished), "duration": _elapsed(created, finished),
            "queued_duration": 10, "variables": [dict(VARIABLE)],
            "url": f"{owner['web_url']}/-/pipelines/{number}", **fields},
        "merge_request": None,
        "user": dict(USER),
        "project": owner,
        "commit": {"id": SHA, "message": COMMIT_MESSAGE, "title": COMMIT_MESSAGE.split("\n")[0],
                   "timestamp": "2026-07-28T23:59:30+02:00",
                   "url": f"{owner['web_url']}/-/commit/{SHA}",
                   "author": {"name": USER["name"], "email": USER["email"]}},
        "builds": jobs,
    }


def job_hook(build, pipeline_hook, **fields):
    """The Job Hook for a job() of a pipeline(). Further arguments replace its fields."""
    run, owner = pipeline_hook["object_attributes"], pipeline_hook["project"]
    copied = ["id", "name", "stage", "status", "created_at", "started_at", "finished_at",
              "duration", "queued_duration", "allow_failure"]
    return {
        "object_kind": "build",
        **{key: run[key] for key in ["ref", "tag", "sha", "before_sha"]},
        **{f"build_{key}": build[key] for key in copied},
        "build_failure_reason": build["failure_reason"] or "unknown_failure",
        "retries_count": 0, "pipeline_id": run["id"], "project_id": owner["id"],
        "project_name": owner["path_with_namespace"].replace("/", " / "), "project": owner,
        "user": build["user"], "runner": build["runner"], "environment": build["environment"],
        "commit": {"id": run["id"], "name": run["name"], "sha": run["sha"], "status": "running",
                   "message": COMMIT_MESSAGE, "author_name": USER["name"],
                   "author_email": USER["email"], "duration": None,
                   "started_at": run["created_at"], "finished_at": None},
        "repository": {"name": owner["name"], "url": owner["git_ssh_url"], "description": None,
                       "homepage": owner["web_url"], "git_http_url": owner["git_http_url"],
                       "git_ssh_url": owner["git_ssh_url"], "visibility_level": 0},
        **fields,
    }


def trigger(name="deploy", status="success", started=10, finished=12, **fields):
    """An entry of bridges[], which GitLab sends from 19.2."""
    return job(name, status, started, finished, queued=None, runner=None, **fields)


def downstream(hook, upstream_hook, bridge=None, root=None):
    """Make `hook` a downstream pipeline. `bridge` and `root` give the fields of GitLab 19.2."""
    owner = upstream_hook["project"]
    same = owner["id"] == hook["project"]["id"]
    hook["object_attributes"]["source"] = "parent_pipeline" if same else "pipeline"
    hook["source_pipeline"] = {
        "project": {key: owner[key] for key in ["id", "web_url", "path_with_namespace"]},
        "pipeline_id": pipeline_id(upstream_hook), "job_id": None,
        **({"bridge_id": bridge["id"]} if bridge else {})}
    if root:
        hook["object_attributes"]["root_pipeline_id"] = pipeline_id(root)
    return hook


def job_url(build):
    return f"{INSTANCE}/acme/shop/-/jobs/{build['id']}"


def encode(body):
    """A body's bytes; bytes pass unchanged."""
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def pipeline_id(pipeline_hook):
    return pipeline_hook["object_attributes"]["id"]


def trace_id(root):
    """The trace id of a root pipeline, given as its id or its hook."""
    return f"{pipeline_id(root) if isinstance(root, dict) else root:032x}"


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def pipeline_span_id(root_id, own_id=None):
    return _digest(f"pipeline:{root_id}:{own_id or root_id}")


def job_span_id(root_id, job_id, kind="default"):
    return _digest(f"{root_id}:{job_id}:{kind}")


def signature_headers(token, body, timestamp=None, id="00000000-0000-4000-8000-000000000001"):
    """The Standard Webhooks headers for a body, signed with a whsec_ token."""
    timestamp = str(int(time.time()) if timestamp is None else timestamp)
    key = base64.b64decode(token.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + encode(body), "sha256")
    return {"webhook-id": id, "webhook-timestamp": timestamp,
            "webhook-signature": "v1," + base64.b64encode(digest).decode()}
