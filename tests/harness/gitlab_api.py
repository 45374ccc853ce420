"""A stand-in for GitLab's REST and GraphQL APIs on loopback. They serve the pipelines of hooks."""

import base64
import collections
import gzip
import json
import re
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

from .payloads import INSTANCE, pipeline_id
from .sink import Answer, Sink
from .wait import wait_until

TOKEN = "glpat-test-api-token"
SINCE = ["--since", "2026-01-01"]


def _iso(stamp):
    return stamp and stamp.replace(" UTC", ".000Z").replace(" ", "T")


def as_project(owner):
    copied = ["id", "name", "web_url", "path_with_namespace", "default_branch"]
    return {**{key: owner[key] for key in copied},
            "namespace": {"name": owner["namespace"], "kind": "group"},
            "visibility": {0: "private", 10: "internal", 20: "public"}[owner["visibility_level"]]}


def stored_ref(hook):
    """A Pipeline Hook gives a merge request's source branch; Job Hooks and the API give this.

    `ref_suffix`, which GitLab does not send, may be "merge" or "train".
    """
    if request := hook.get("merge_request"):
        return f"refs/merge-requests/{request['iid']}/{request.get('ref_suffix', 'head')}"
    return hook["object_attributes"]["ref"]


def as_listed(hook):
    run = hook["object_attributes"]
    return {**{key: run[key] for key in ["id", "iid", "sha", "status", "source", "name"]},
            "ref": stored_ref(hook),
            "project_id": hook["project"]["id"], "web_url": run["url"],
            "created_at": _iso(run["created_at"]),
            "updated_at": _iso(run["finished_at"] or run["created_at"])}


def as_pipeline(hook):
    run = hook["object_attributes"]
    return {**as_listed(hook), "started_at": _iso(run["created_at"]), "tag": run["tag"],
            "finished_at": _iso(run["finished_at"]), "duration": run["duration"],
            "queued_duration": run["queued_duration"], "user": hook["user"], "yaml_errors": None,
            "detailed_status": {"text": run["status"]}}


def as_job(job, hook):
    """Its runner comes without tags. `tag_list` is what the job asked for, which no hook tells."""
    copied = ["id", "name", "stage", "status", "allow_failure", "duration", "queued_duration"]
    runner = job["runner"] and {k: v for k, v in job["runner"].items() if k != "tags"}
    return {**{key: job[key] for key in copied},
            **{key: _iso(job[key]) for key in ["created_at", "started_at", "finished_at"]},
            **({"failure_reason": job["failure_reason"]} if job["status"] == "failed" else {}),
            "ref": stored_ref(hook), "runner": runner,
            "tag_list": job.get("tag_list", []),
            "pipeline": as_listed(hook), "erased_at": None}


def _as_case(case):
    """TestCaseEntity, of what Parsers::Test::Junit makes of an element."""
    tags = {"failure": "failed", "error": "error", "skipped": "skipped"}
    tag = next((tag for tag in tags if case.find(tag) is not None), None)
    return {"status": tags.get(tag, "success"), "name": case.get("name"),
            "classname": case.get("classname"), "file": case.get("file"),
            "execution_time": float(case.get("time", 0)),
            "system_output": tag and case.find(tag).text, "stack_trace": None,
            "recent_failures": None}


def _as_suite(name, files):
    """TestSuiteEntity. A case replaces an earlier one that has its names and status."""
    try:
        cases, error = [_as_case(case) for file in files
                        for case in ElementTree.fromstring(file).iter("testcase")], None
    except ElementTree.ParseError as fault:
        cases, error = [], f"JUnit XML parsing failed: {fault}"
    cases = list({(c["status"], c["classname"], c["name"]): c for c in cases}.values())
    return {"name": name, "total_time": sum(case["execution_time"] for case in cases),
            "total_count": len(cases),
            **{f"{status}_count": sum(case["status"] == status for case in cases)
               for status in ["success", "failed", "skipped", "error"]},
            "suite_error": error, "test_cases": cases}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        answer = self.server.answer(self.path, self.headers)
        if answer.hold:
            answer.hold.wait()
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *args):
        pass


class GitLab(Sink):
    """`requests` holds each path asked for. `paging` is "X-Next-Page" or "Link".

    `needs` maps a job's name to those under its `needs` keyword. `root` is a relative URL root.
    `reports` maps a job's id to the XML files of its artifacts:reports:junit.
    """

    def __init__(self, page_size=100, paging="X-Next-Page", bridges="bridges", root="", **options):
        self.hooks, self.logs, self.tokens = {}, {}, []
        self.needs, self.root = {}, root
        self.reports, self.version = {}, "19.4.1-ee"
        self.shows_runners = True  # GraphQL gives null for one that the token may not read
        self._retried_bridges = collections.defaultdict(list)
        self.token, self.page_size, self.paging = TOKEN, page_size, paging
        self._retried, self._children = collections.defaultdict(list), {}
        self._rules, self._bridges = [], bridges
        super().__init__(**options)

    def config(self, **changes):
        return {"api": {"url": self.url + self.root, "token": TOKEN,
                        "instance": INSTANCE + self.root,
                        "requests_per_minute": 600000, **changes}}

    def add(self, hook, retried=(), retried_bridges=()):
        self.hooks[pipeline_id(hook)] = hook
        self._retried[pipeline_id(hook)] += retried
        self._retried_bridges[pipeline_id(hook)] += retried_bridges
        if bridge := hook.get("source_pipeline", {}).get("bridge_id"):
            self._children[bridge] = hook
        return hook

    def intercept(self, pattern, *answers):
        """Give these answers to the next requests whose path matches. Returns those left."""
        self._rules.append((pattern, left := list(answers)))
        return left

    def stall(self, pattern):
        """Hold the next matching request until the returned event is set; it then fails."""
        self.intercept(pattern, Answer(502, hold=(release := threading.Event())))
        return release

    def asked(self, pattern):
        return [path for path in self.requests if re.search(pattern, path)]

    def wait_for_request(self, pattern, count=1):
        wait_until(lambda: len(self.asked(pattern)) >= count,
                   lambda: f"{pattern} among {self.requests}")

    def converse(self, stream, peer):
        _Handler(stream, peer, self)

    def answer(self, target, headers):
        with self._lock:
            self.requests.append(target)
            self.tokens.append(headers["PRIVATE-TOKEN"])
            for pattern, answers in self._rules:
                if answers and re.search(pattern, target):
                    return answers.pop(0)
        if headers["PRIVATE-TOKEN"] != self.token:
            return Answer(401, body=b'{"message":"401 Unauthorized"}')
        url = urlsplit(target)
        query = dict(parse_qsl(url.query))
        route = url.path.removeprefix(self.root)
        found = (self._graphql(query["query"], **json.loads(query["variables"]))
                 if route == "/api/graphql" else
                 self._find(query, *map(unquote, route.removeprefix("/api/v4/").split("/"))))
        if found is None:
            return Answer(404, body=b'{"message":"404 Not found"}')
        if isinstance(found, list):
            return self._page(found, url.path, query)
        return Answer(body=found if isinstance(found, bytes) else json.dumps(found).encode())

    def _graphql(self, text, path, iid, after=None):
        """Project.pipeline(iid).jobs, a connection of CiJob. Only the fields asked for come."""
        hooks = [h for h in self.hooks.values() if h["project"]["path_with_namespace"] == path]
        hook = next((h for h in hooks if str(h["object_attributes"]["iid"]) == iid), None)
        if hook is None:
            return {"data": {"project": {"pipeline": None} if hooks else None}}
        jobs = [("Build", job) for job in hook["builds"] + self._retried[pipeline_id(hook)]]
        jobs += [("Bridge", job)
                 for job in hook.get("bridges", []) + self._retried_bridges[pipeline_id(hook)]]
        first = int(base64.b64decode(after)) if after else 0
        end, asked = first + self.page_size, re.findall(r"\w+", text)
        nodes = [{key: value for key, value in self._node(*each).items() if key in asked}
                 for each in jobs[first:end]]
        info = {"hasNextPage": end < len(jobs), "endCursor": base64.b64encode(b"%d" % end).decode()}
        return {"data": {"project": {"pipeline": {"jobs": {"pageInfo": info, "nodes": nodes}}}}}

    def _node(self, kind, job):
        needs = self.needs.get(job["name"], [])
        return {"id": f"gid://gitlab/Ci::{kind}/{job['id']}", "name": job["name"],
                "manualJob": job["manual"],
                "runner": {"tagList": job["runner"].get("tags")}
                if job["runner"] and self.shows_runners else None,
                "schedulingType": "dag" if job["name"] in self.needs else "stage",
                "needs": {"pageInfo": {"hasNextPage": len(needs) > 100},
                          "nodes": [{"name": name} for name in needs[:100]]}}

    def _page(self, items, path, query):
        size, page = min(int(query.get("per_page", 20)), self.page_size), int(query.get("page", 1))
        more = page * size < len(items)
        link = f'<{self.url}{path}?per_page={size}&page={page + 1}>; rel="next"'
        value = "" if not more else link if self.paging == "Link" else page + 1
        return Answer(headers={self.paging: value},
                      body=json.dumps(items[(page - 1) * size:page * size]).encode())

    def _find(self, query, kind, name=None, *rest):
        if kind == "metadata":
            return {"version": self.version, "revision": "ceb07b24cb0", "enterprise": True}
        hooks = list(self.hooks.values())
        if rest[:1] == ("pipelines",) and rest[1:]:
            hooks = [self.hooks[int(rest[1])]] if int(rest[1]) in self.hooks else []
        if (kind, rest) == ("groups", ("projects",)):
            deep = query.get("include_subgroups") == "true"
            return list({h["project"]["id"]: as_project(h["project"]) for h in hooks
                         if (space := h["project"]["namespace"]) == name
                         or deep and space.startswith(name + "/")}.values()) or None
        hooks = [h for h in hooks
                 if name in (str(h["project"]["id"]), h["project"]["path_with_namespace"])]
        match rest if hooks else None:
            case ():
                return as_project(hooks[0]["project"])
            case ("pipelines",):
                return self._list(map(as_listed, hooks), query)
            case ("merge_requests", iid):
                return next(({**request, "source_branch": h["object_attributes"]["ref"]}
                             for h in hooks if (request := h.get("merge_request"))
                             and str(request["iid"]) == iid), None)
            case ("jobs", number, "trace"):
                return self.logs.get(int(number), b"")
            case ("jobs", number, "artifacts"):
                return self._artifact(int(number), query.get("file_type"))
            case ("pipelines", number, *part):
                return self._part(self.hooks[int(number)], query, *part)

    def _artifact(self, number, file_type):
        """The runner makes a gzip member of each file. Before 19.4, the archive comes."""
        if file_type != "junit" or [int(n) for n in self.version.split(".")[:2]] < [19, 4]:
            return b"PK\5\6" + bytes(18)
        return b"".join(gzip.compress(file, 1) for file in self.reports.get(number, [])) or None

    def _artifacts(self, job):
        files = [("trace", "job.log", None)]
        files += [("junit", "junit.xml.gz", "gzip")] * (job["id"] in self.reports)
        return [{"file_type": kind, "size": 750, "filename": name, "file_format": form}
                for kind, name, form in files]

    def _tests(self, hook, summary):
        """Latest attempts only, and one suite for all the parallel jobs of a name."""
        groups = collections.defaultdict(list)
        for job in hook["builds"]:
            if job["id"] in self.reports:
                groups[re.sub(r"( \d+/\d+|: \[.*\])$", "", job["name"])].append(job["id"])
        suites = [_as_suite(name, [file for number in ids for file in self.reports[number]])
                  for name, ids in groups.items()]
        total = sum(suite["total_count"] for suite in suites)
        if not summary:
            return {"total_count": total, "test_suites": suites}
        for suite in suites:
            del suite["test_cases"]
            suite["build_ids"] = groups[suite["name"]]
        return {"total": {"count": total}, "test_suites": suites}

    def _list(self, items, query):
        after = datetime.fromisoformat(query.get("updated_after", "1970-01-01T00:00:00Z"))
        children = query.get("source") == "parent_pipeline"
        return sorted((item for item in items if (item["source"] == "parent_pipeline") == children
                       and datetime.fromisoformat(item["updated_at"]) >= after),
                      key=lambda item: item["id"], reverse=query.get("sort") != "asc")

    def _part(self, hook, query, part=None):
        """Ci::JobsFinder serves both lists: the latest attempts unless asked, highest id first."""
        every = query.get("include_retried") == "true"
        if part == "jobs":
            retried = self._retried[pipeline_id(hook)] * every
            return sorted(({**as_job(job, hook), "artifacts": self._artifacts(job)}
                           for job in hook["builds"] + retried), key=lambda job: -job["id"])
        if part in ("test_report", "test_report_summary"):
            return self._tests(hook, part == "test_report_summary")
        if part == self._bridges:
            bridges = hook.get("bridges", []) + self._retried_bridges[pipeline_id(hook)] * every
            return [{**as_job(job, hook), "downstream_pipeline":
                     (child := self._children.get(job["id"])) and as_listed(child)}
                    for job in sorted(bridges, key=lambda job: -job["id"])]
        return None if part else as_pipeline(hook)


def idle(daemon):
    wait_until(lambda: daemon.status()["api"]["waiting_tasks"] == 0, lambda: daemon.log)


def backfill(daemon, *args):
    done = daemon.ctl("backfill", *SINCE, *args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def everything(daemon, sink):
    idle(daemon)
    spans = daemon.settle(sink)
    assert not spans.repeats()
    return spans
