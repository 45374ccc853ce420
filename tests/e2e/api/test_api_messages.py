"""What `backfill` and `status` say when a CI system's API refuses, or makes them wait."""

import contextlib
import re
import subprocess
import threading
import time
from dataclasses import dataclass

import pytest

from harness import github, programs
from harness.buildkite_api import Buildkite
from harness.circleci import CircleCI
from harness.daemon import SECRET, make_config
from harness.gitea_api import Gitea
from harness.github_api import GitHub, Storage
from harness.gitlab_api import SINCE, GitLab, backfill, idle
from harness.payloads import job, pipeline, project
from harness.sink import Answer
from harness.wait import wait_until


@dataclass
class System:
    mock: type
    title: str
    group: str
    project_route: str
    group_route: str
    hidden: str


SYSTEMS = {
    "gitlab": System(GitLab, "GitLab", "acme", "/api/v4/projects/acme%2Fshpo/pipelines",
                     "/api/v4/groups/acme/projects", "must be a member"),
    "github": System(GitHub, "GitHub", "acme", "/api/v3/repos/acme/shpo",
                     "/api/v3/users/acme/repos", "resource owner"),
    "gitea": System(Gitea, "Gitea", "acme", "/api/v1/repos/acme/shpo",
                    "/api/v1/users/acme/repos", "account must have access"),
    "buildkite": System(Buildkite, "Buildkite", "acme", "/v2/organizations/acme/pipelines/shpo",
                        "/v2/organizations/acme/pipelines", "access to the organization"),
    "circleci": System(CircleCI, "CircleCI", "gh/acme", "/api/v2/project/gh/acme/shpo",
                       "/api/v2/pipeline", "user must have access"),
}
every_system = pytest.mark.parametrize("name", SYSTEMS)


@pytest.fixture
def start(make_sink, make_daemon):
    """Gives a daemon, and its API, which first gives `answers` to any request."""
    def start(name, *answers, **keys):
        options = {"storage": make_sink(Storage)} if name == "github" else {}
        api = make_sink(SYSTEMS[name].mock, **options)
        script, usual = list(answers), api.answer
        api.answer = lambda *request: script.pop(0) if script else usual(*request)
        given = api.config(**keys)
        receiver = {"endpoint": "127.0.0.1:0", "secret": SECRET, "api": given.get("api", given)}
        config = make_config()
        config["receivers"] = {name: receiver}
        config["service"]["pipelines"]["traces"]["receivers"] = [name]
        return make_daemon(config).start(), api
    return start


class Running:
    """A backfill in the background."""

    def __init__(self, daemon, *args):
        self.file = daemon.folder / f"backfill-{time.monotonic_ns()}"
        with self.file.open("w") as output:
            self.process = subprocess.Popen(
                [programs.PIPETRACECTL, "-f", daemon.config_file, "backfill", *SINCE, *args],
                stdout=output, stderr=output, env=programs.environment())

    def says(self, pattern):
        wait_until(lambda: re.search(pattern, self.file.read_text()), self.file.read_text)

    def close(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture
def launch():
    with contextlib.ExitStack() as stack:
        yield lambda *args: stack.enter_context(contextlib.closing(Running(*args)))


def last_error(daemon):
    return daemon.status()["api"]["last_error"]


@every_system
def test_a_404_names_the_subject_the_request_and_the_likely_causes(start, name):
    system = SYSTEMS[name]
    daemon, api = start(name, *[Answer(404)] * 9)
    for kind, scope, route in [("project", f"{system.group}/shpo", system.project_route),
                               ("group", system.group, system.group_route)]:
        done = daemon.ctl("backfill", f"--{kind}", scope)
        said = done.stderr.splitlines()[-1]
        assert done.returncode == 1 and system.hidden in said and "repeating" not in said, said
        assert (f"{kind} {scope}: {system.title} answered 404 to GET {api.url}{route}: the name "
                "or api.url is wrong, or api.token may not see it (") in said
        assert said.endswith(last_error(daemon))


def test_a_backfills_error_leaves_the_status_with_the_next_success(start):
    daemon, api = start("gitlab")
    path = api.add(pipeline())["project"]["path_with_namespace"]
    assert daemon.ctl("backfill", "--project", "acme/shpo").returncode == 1
    assert "last error" in daemon.ctl("status").stdout
    backfill(daemon, "--project", path)
    assert "last error" not in daemon.ctl("status").stdout
    assert not last_error(daemon) and daemon.status()["api"]["last_error_at"] is None


def test_a_projects_error_stays_until_the_same_work_succeeds_there(start):
    daemon, api = start("gitlab")

    def run(*answers, **options):
        hook = api.add(pipeline([job()], **options))
        api.intercept(f"/jobs/{hook['builds'][0]['id']}/trace", *answers)
        daemon.store(hook)
        api.wait_for_request(f"/jobs/{hook['builds'][0]['id']}/trace")
        idle(daemon)
        return hook["builds"][0]["id"], hook["project"]
    number, hidden = run(*[Answer(404)] * 9)
    error = last_error(daemon)
    assert error.startswith(
        f"job {number} of {hidden['path_with_namespace']}: GitLab answered 404 to GET {api.url}"
        f"/api/v4/projects/{hidden['id']}/jobs/{number}/trace: it was deleted, or api.token may ")
    run(in_project=project(id=77, path="acme/other"))
    assert last_error(daemon) == error
    run()
    assert not last_error(daemon)


def test_a_group_that_shows_no_project_is_not_passed_in_silence(start):
    daemon, _ = start("github", Answer(body=b"[]"))
    done = daemon.ctl("backfill", "--group", "acme")
    assert "found no project in acme" in done.stderr and "resource owner" in done.stderr


@pytest.mark.parametrize("name", ["github", "gitea"])
def test_a_name_of_the_wrong_kind(start, name):
    daemon, api = start(name)
    assert "use --project" in daemon.ctl("backfill", "--group", "acme/shop").stderr
    assert "as OWNER/NAME" in daemon.ctl("backfill", "--project", "shop").stderr
    assert not api.requests


@pytest.mark.parametrize("instance", ["github.com", "internal.example"])
def test_backfill_warns_if_webhooks_would_name_another_instance(start, instance):
    daemon, api = start("github", instance=instance)
    run = github.run()
    api.add(github.hooks(run, [github.job(run)]))
    said = daemon.ctl("backfill", *SINCE, "--group", "acme").stderr
    assert said.count("set api.instance to github.com") == (instance != "github.com")


@every_system
def test_backfill_waits_for_the_rate_limit(start, launch, name):
    daemon, _ = start(name, Answer(429, headers={"Retry-After": 600}))
    limit = f"{SYSTEMS[name].title}'s rate limit to reset"
    launch(daemon, "--group", SYSTEMS[name].group).says(
        rf"0 of 0 .*; waiting for {limit} \(\d+m ")
    assert re.search(rf"\n  waiting for {limit} \(\d+m ", daemon.ctl("status").stdout)
    assert daemon.status()["healthy"] and daemon.status()["api"]["waiting_for"] == limit


def test_backfill_waits_for_the_configured_rate(start, launch):
    daemon, _ = start("gitlab", requests_per_minute=1)
    launch(daemon, "--project", "acme/shop").says(
        r"waiting for its turn under api.requests_per_minute \(\d+s left\)")


def test_backfill_waits_for_a_retry(start, launch):
    daemon, api = start("github", *[Answer(500)] * 9)
    launch(daemon, "--project", "acme/shop").says(
        f"waiting for a retry: project acme/shop: GitHub answered 500 to GET {api.url}"
        r"/api/v3/repos/acme/shop \(\ds left\)")


def test_backfill_says_that_the_api_cannot_be_reached(start):
    daemon, api = start("github")
    api.stop()
    done = daemon.ctl("backfill", "--group", "acme")
    assert done.returncode == 1
    assert "pipetracectl: GitHub cannot be reached: " in done.stderr


def test_backfill_waits_for_an_answer_and_another_waits_for_it(start, launch):
    answered = threading.Event()
    daemon, api = start("gitlab", Answer(body=b"[]", hold=answered))
    path = api.add(pipeline())["project"]["path_with_namespace"]
    launch(daemon, "--group", "globex").says("waiting for GitLab to answer")
    second = launch(daemon, "--project", path)
    second.says("waiting for the backfill of globex to end")
    answered.set()
    second.says("pipelines: 1 of 1")
    assert second.process.wait() == 0


def test_backfill_waits_for_new_pipelines(start, launch):
    answered = threading.Event()
    daemon, api = start("gitlab", *[Answer(hold=answered)] * 4)
    daemon.store(api.add(pipeline([job(name=f"job {n}") for n in range(6)])))
    launch(daemon, "--group", "acme").says(
        r"waiting for the requests for new pipelines, which go first \(\d tasks left\)")
    answered.set()
