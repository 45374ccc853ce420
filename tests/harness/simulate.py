"""A CI system in which the truth is known: the hooks it sends, and how long each pipeline took.

    def scenario(run):
        if run.index >= 40:
            run["unit"].seconds *= 2

    history = History([Job("compile", "build", 120), Job("unit", "test", 300)], 80, scenario)
    feed(daemon, history)
    found = report(daemon)["findings"]
    history.cost()                   # the wait that the scenario added, in all
    history.saving(halve("unit"))    # the mean wait that a change would save

Each random draw is keyed by the seed, the pipeline, the job and the attempt, so a history that is
simulated again with a change differs by that change alone. Times are whole seconds after EPOCH.

feed() sends a history as webhooks; rows.write() puts it straight into the database.
"""

import copy
import hashlib
import json
import math
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from . import client, payloads
from .daemon import JOB_TOKEN, PATH, SECRET
from .wait import wait_until

HOUR, DAY = 3600, 86400
MIDNIGHT = -payloads.EPOCH % DAY - 100 * DAY  # UTC; histories start here
STAGES = ["prepare", "build", "test", "package", "deploy"]
PAUSE = 1  # from a job's end until what waits for it is queued
STUCK = HOUR  # GitLab drops a job that no runner could take for so long

# For start_daemon(receiver=RECEIVER): accepts pushed steps, and makes classes of runners' tags.
RECEIVER = {"jobs": {"token": JOB_TOKEN, "requests_per_second": 1000}, "metrics": {
    "runner_classes": {tag: f"tag:{tag}" for tag in ["linux", "large", "macos", "gpu"]}}}


@dataclass
class Job:
    """What a job is like in one pipeline. Chances are those of each attempt of each shard."""

    name: str
    stage: str = "test"
    seconds: float = 60
    needs: list | None = None  # names; None waits for all earlier stages
    noise: float = 0.05  # of the duration, log-normal
    queue: float = 5
    queue_noise: float = 0.5
    tag: str = "linux"
    runners: tuple = (1, 2, 3, 4)  # one is drawn, and described as "linux-3"
    no_runner_until: float | None = None
    shards: int = 1  # "name 1/8"; each takes `seconds`
    steps: dict | None = None  # seconds by name, pushed; they are added to `seconds`
    hit_rate: float | None = None  # of the cache `cache`, pushed
    miss_cost: float = 60
    cache: str = "deps"
    flakiness: float = 0
    hangs: float = 0
    timeout: float = HOUR
    infrastructure: float = 0
    bad_runners: tuple | None = None  # the only ones on which `infrastructure` strikes
    fails: bool = False  # for good, and is not retried
    fails_after: float = 1  # the share of its time that a failing script runs
    retries: int = 2
    allow_failure: bool = False
    manual: bool = False
    played_after: float | None = None  # None: nobody starts it, and nothing waits for it
    child: list | None = None  # the jobs of the child pipeline that it triggers
    depend: bool = True  # the trigger lasts as long as its child
    key: str = ""  # of its draws: its first name, so that a rename changes nothing else

    def __post_init__(self):
        self.key = self.key or self.name


@dataclass
class Attempt:
    job: Job
    name: str
    ready: int
    started: int | None
    finished: int
    status: str
    reason: str | None = None
    runner: int | None = None
    step_ms: dict = field(default_factory=dict)  # by name
    hit: bool | None = None  # of its job's cache
    retried: bool = False
    child: "Pipeline | None" = None

    @property
    def pushed(self):
        """The lines that its job sends to /steps."""
        lines = [f'step_duration_ms{{step="{step}"}} {ms}' for step, ms in self.step_ms.items()]
        if self.hit is not None:
            lines.append(f'cache_hit{{cache="{self.job.cache}"}} {int(self.hit)}')
        return lines


@dataclass
class Pipeline:
    created: int
    attempts: list = field(default_factory=list)
    unplayed: list = field(default_factory=list)  # (job, name, "skipped" or "manual")
    status: str = "success"

    @property
    def finished(self):
        return max((each.finished for each in self.attempts), default=self.created)

    def all_attempts(self):
        for attempt in self.attempts:
            yield from attempt.child.all_attempts() if attempt.child else [attempt]


def _shard_names(job):
    if job.shards == 1:
        return [job.name]
    return [f"{job.name} {n + 1}/{job.shards}" for n in range(job.shards)]


def _copies(jobs):
    """Deep ones, far quicker than copy.deepcopy() makes them."""
    copies = [object.__new__(type(job)) for job in jobs]
    for new, job in zip(copies, jobs):
        vars(new).update(vars(job), needs=copy.copy(job.needs), steps=copy.copy(job.steps),
                         child=None if job.child is None else _copies(job.child))
    return copies


class Run:
    """One root pipeline. A scenario may change `jobs` and the other fields before it runs."""

    def __init__(self, seed, index, time, branch, jobs):
        self.index, self.time, self.branch, self.jobs = index, time, branch, _copies(jobs)
        self.sha = hashlib.sha1(f"{seed} {index}".encode()).hexdigest()
        self.title = f"Change {index}"
        self.source = "push" if self.on_main else "merge_request_event"
        self.cancel_after = None
        self.project = None  # a payloads.project(), if not the history's
        self.id = self.pipeline = None
        self._seed, self._idle = seed, []

    @classmethod
    def recorded(cls, time, sha, branch, attempts):
        """One that counts as passed, with these attempts in place of played ones."""
        run = cls(0, 0, time, branch, [])
        run.sha, run.pipeline = sha, Pipeline(time, attempts)
        return run

    @property
    def on_main(self):
        return self.branch == "main"

    @property
    def hour(self):
        """Of the day, UTC."""
        return (self.time - MIDNIGHT) % DAY / HOUR

    @property
    def day(self):
        return (self.time - MIDNIGHT) / DAY

    def all_jobs(self, jobs=None):
        for job in self.jobs if jobs is None else jobs:
            yield job
            yield from self.all_jobs(job.child or [])

    def __getitem__(self, name):
        return next(job for job in self.all_jobs() if job.name == name)

    def remove(self, name):
        self.jobs.remove(self[name])

    def chance(self, what):
        """A number from 0 to 1 for a scenario, the same in each simulation."""
        return random.Random(f"{self._seed} {self.index} {what}").random()

    @property
    def attempts(self):
        return list(self.pipeline.all_attempts())

    @property
    def wait(self):
        """From its creation to its last job's end, less the time when only a person was awaited."""
        attempts = self.attempts
        idle = {second for start, end in self._idle for second in range(start, end)}
        for attempt in attempts if idle else []:
            idle.difference_update(range(attempt.ready, attempt.finished))
        return max((each.finished for each in attempts), default=self.time) - self.time - len(idle)

    @property
    def runner_seconds(self):
        return sum(each.finished - each.started for each in self.attempts
                   if each.started is not None)

    def play(self):
        self.pipeline = self._play(self.jobs, self.time, "")

    def _play(self, jobs, created, place):
        pipeline, ends = Pipeline(created), {}

        def end_of(job):
            """When those that wait for it may go on; None if they never may."""
            if job.name not in ends:
                before = [end_of(other) for other in jobs if (
                    STAGES.index(other.stage) < STAGES.index(job.stage) if job.needs is None
                    else other.name in job.needs)]
                ready = None if None in before else max(before, default=created)
                ends[job.name] = self._play_job(pipeline, job, ready, place)
            return ends[job.name]

        for job in jobs:
            end_of(job)
        last = [each for each in pipeline.attempts if not each.retried]
        if any(each.status == "canceled" for each in last):
            pipeline.status = "canceled"
        elif any(each.status == "failed" and not each.job.allow_failure for each in last):
            pipeline.status = "failed"
        return pipeline

    def _play_job(self, pipeline, job, ready, place):
        if ready is None or job.manual and job.played_after is None:
            status = "skipped" if ready is None else "manual"
            pipeline.unplayed += [(job, name, status) for name in _shard_names(job)]
            return ready
        if job.manual:
            self._idle.append((ready, ready + round(job.played_after)))
            ready += round(job.played_after)
        ready += PAUSE
        if job.child is not None:
            child = self._play(job.child, ready, f"{place}{job.key} > ")
            last = [Attempt(job, job.name, ready, ready, child.finished if job.depend else ready,
                            child.status if job.depend else "success", child=child)]
            pipeline.attempts += last
        else:
            last = [self._play_shard(pipeline, job, name, ready, f"{place}{job.key} {shard}")
                    for shard, name in enumerate(_shard_names(job))]
        passed = all(each.status == "success" or each.status == "failed" and job.allow_failure
                     for each in last)
        return max(each.finished for each in last) if passed else None

    def _play_shard(self, pipeline, job, name, ready, key):
        for number in range(job.retries + 1):
            dice = random.Random(f"{self._seed} {self.index} {key} {number}")
            attempt = _attempt(job, name, ready, dice)
            if self.cancel_after is not None:
                _cancel(attempt, self.time + round(self.cancel_after))
            pipeline.attempts.append(attempt)
            attempt.retried = (attempt.status == "failed" and attempt.started is not None
                               and not job.fails and number < job.retries)
            if not attempt.retried:
                return attempt
            ready = attempt.finished + PAUSE


def _attempt(job, name, ready, dice):
    speed, load = math.exp(dice.gauss(0, job.noise)), math.exp(dice.gauss(0, job.queue_noise))
    lookup, flake, hang, fault, part, machine = (dice.random() for _ in range(6))
    runner = job.runners[int(machine * len(job.runners))]
    free = ready if job.no_runner_until is None else max(ready, round(job.no_runner_until))
    if free - ready > STUCK:
        return Attempt(job, name, ready, None, ready + STUCK, "failed", "stuck_or_timeout_failure")

    steps = job.steps or {}
    took, reason = job.seconds + sum(steps.values()), None
    step_ms = {step: round(seconds * speed * 1000) for step, seconds in steps.items()}
    hit = None if job.hit_rate is None else lookup < job.hit_rate
    took += job.miss_cost if hit is False else 0
    took *= speed
    if fault < job.infrastructure and runner in (job.bad_runners or job.runners):
        took, reason, step_ms, hit = took * part, "runner_system_failure", {}, None
    elif hang < job.hangs:
        took, reason, step_ms, hit = job.timeout, "job_execution_timeout", {}, None
    elif job.fails or flake < job.flakiness:
        took, reason = took * job.fails_after, "script_failure"
    started = free + round(job.queue * load)
    return Attempt(job, name, ready, started, started + max(1, round(took)),
                   "failed" if reason else "success", reason, runner, step_ms, hit)


def _cancel(attempt, when):
    if attempt.finished > when:
        attempt.finished = max(when, attempt.ready)
        attempt.status, attempt.reason, attempt.step_ms, attempt.hit = "canceled", None, {}, None
        if attempt.started is not None and attempt.started >= when:
            attempt.started = None


class History:
    """`count` pipelines, about `every` seconds apart, of which `merge_requests` are not main's.

    `scenario(run)` is called before each one. `modern` adds the trigger fields of GitLab 19.2.
    """

    def __init__(self, jobs, count=60, scenario=None, *, seed=1, every=2 * HOUR, start=MIDNIGHT,
                 merge_requests=0.0, project=None, modern=True):
        self.jobs, self.scenario, self.seed, self.modern = jobs, scenario, seed, modern
        self.project = project or payloads.project()
        dice = random.Random(f"{seed} times")
        self._plan = [
            (round(start + (n + dice.random() * 0.8) * every),
             f"topic-{n // 6 + dice.randrange(3) + 1}" if dice.random() < merge_requests
             else "main") for n in range(count)]
        self.runs = self._simulate([scenario])

    def _simulate(self, changes):
        runs = [Run(self.seed, index, time, branch, self.jobs)
                for index, (time, branch) in enumerate(self._plan)]
        for run in runs:
            for change in filter(None, changes):
                change(run)
            run.play()
        return runs

    def again(self, change=None, scenario=True):
        """The same history with `change(run)` after the scenario, or in its place."""
        other = copy.copy(self)
        other.runs = self._simulate([scenario and self.scenario, change])
        return other

    @property
    def wait(self):
        return sum(run.wait for run in self.runs)

    @property
    def runner_seconds(self):
        return sum(run.runner_seconds for run in self.runs)

    def cost(self):
        """The wait that the scenario added to all pipelines."""
        return self.wait - self.again(scenario=False).wait

    def runner_cost(self):
        return self.runner_seconds - self.again(scenario=False).runner_seconds

    def saving(self, change):
        """The mean wait that a pipeline would save."""
        return (self.wait - self.again(change).wait) / len(self.runs)

    def first_on_main(self, index):
        """Main's first run from `index` on."""
        return next(run for run in self.runs[index:] if run.on_main)

    def deliveries(self):
        """For each run, a list of hooks and of (job URL, pushed lines), in order."""
        for run in self.runs:
            run.id, sent = payloads.new_id(), []
            sent.append(self._hook(run, run.pipeline, run.id, sent))
            yield sent

    def _hook(self, run, pipeline, number, sent):
        """Returns a pipeline's last hook, and adds to `sent` all that comes before it."""
        owner = run.project or self.project
        used = {each.job.stage for each in pipeline.attempts} | {
            job.stage for job, _, _ in pipeline.unplayed}
        hook = payloads.pipeline(
            [], pipeline.status, pipeline.created, pipeline.finished, owner, id=number,
            stages=[stage for stage in STAGES if stage in used], source=run.source)
        describe(hook, run.branch, run.sha, run.title)
        bridges, created = [], {}
        for attempt in pipeline.attempts:
            build = _build(attempt, created.get(attempt.name, pipeline.created))
            created[attempt.name] = attempt.finished
            if attempt.pushed:
                sent.append((f"{owner['web_url']}/-/jobs/{build['id']}", attempt.pushed))
            if attempt.child:
                bridges.append(build)
                child = self._hook(run, attempt.child, payloads.new_id(), sent)
                sent.append(payloads.downstream(child, hook, self.modern and build))
            elif attempt.retried:
                sent.append(payloads.job_hook(build, hook))
            else:
                hook["builds"].append(build)
        for job, name, status in pipeline.unplayed:
            (bridges if job.child else hook["builds"]).append(payloads.job(
                name, status, None, None, None, **_settings(job, pipeline.created)))
        if self.modern:
            hook["bridges"] = bridges
            hook["object_attributes"]["root_pipeline_id"] = run.id
        return hook


def describe(hook, branch, sha, title):
    """Gives a Pipeline Hook its commit. A branch other than main is a merge request's."""
    url = hook["project"]["web_url"]
    hook["object_attributes"].update(ref=branch, sha=sha)
    hook["commit"].update(id=sha, title=title, message=f"{title}\n", url=f"{url}/-/commit/{sha}")
    if branch != "main":
        iid = int(hashlib.sha1(branch.encode()).hexdigest()[:6], 16) + 1
        hook["merge_request"] = {
            "id": 10**8 + iid, "iid": iid, "title": title, "source_branch": branch,
            "source_project_id": hook["project"]["id"], "target_branch": "main",
            "target_project_id": hook["project"]["id"], "state": "opened",
            "url": f"{url}/-/merge_requests/{iid}"}


def _settings(job, created):
    return {"stage": job.stage, "created_at": payloads.stamp(created), "manual": job.manual,
            "when": "manual" if job.manual else "on_success",
            "allow_failure": job.allow_failure or job.manual and job.played_after is None}


def _build(attempt, created):
    job, started = attempt.job, attempt.started
    if attempt.child:
        return payloads.trigger(attempt.name, attempt.status, started, attempt.finished,
                                **_settings(job, created))
    runner = None if started is None else {
        **payloads.RUNNER, "description": f"{job.tag}-{attempt.runner}", "tags": [job.tag],
        "id": sum(job.tag.encode()) * 100 + attempt.runner}
    queued = (attempt.finished if started is None else started) - attempt.ready
    return payloads.job(attempt.name, attempt.status, started, attempt.finished, float(queued),
                        runner=runner, failure_reason=attempt.reason, **_settings(job, created))


# Changes, for History.saving() and History.again()

def halve(name):
    def change(run):
        for job in (job for job in run.all_jobs() if job.name == name):
            job.seconds, job.miss_cost = job.seconds / 2, job.miss_cost / 2
            job.steps = job.steps and {step: took / 2 for step, took in job.steps.items()}
    return change


def setting(name=None, **fields):
    """Sets fields of the jobs of that name, or of all: setting("unit", flakiness=0)."""
    def change(run):
        for job in run.all_jobs():
            if name in (None, job.name):
                vars(job).update(fields)
    return change


no_flakes = setting(flakiness=0)
no_queue = setting(queue=0, no_runner_until=None)


def slowdown(count=45, name="build", **options):
    """One job, which takes five times as long from run 30 to run 44."""
    def scenario(run):
        if 30 <= run.index < 45:
            run[name].seconds *= 5
    return History([Job(name, "build", 300)], count, scenario, **options)


# The daemon's side

def _deliver(link, item):
    """False if steps came too fast, and must be pushed again."""
    if isinstance(item, dict):
        reply = link.post(PATH, payloads.encode(item), {
            "Content-Type": "application/json", "X-Gitlab-Token": SECRET,
            "X-Gitlab-Event": payloads.EVENTS[item["object_kind"]]})
    else:
        reply = link.post(f"/steps?job={item[0]}", "\n".join(item[1]).encode(),
                          {"Authorization": f"Bearer {JOB_TOKEN}"})
    assert reply.status == 200 or reply.status == 429 and isinstance(item, tuple), reply
    return reply.status == 200


def _send(daemon, batches):
    """Returns how many steps and cache results were pushed."""
    items = [item for batch in batches for item in batch]
    with closing(client.Link(daemon.connect)) as link:
        for item in items:
            wait_until(lambda: _deliver(link, item), "room for pushed steps")
    return sum(len(item[1]) for item in items if isinstance(item, tuple))


def feed(daemon, *histories, threads=4):
    """Delivers histories, and waits until a report would see all of them.

    Pushed steps need a daemon with RECEIVER. One thread keeps the pipelines in order.
    """
    def steps():
        return daemon.rows("SELECT count(*) FROM steps")[0][0]

    batches, before = [batch for each in histories for batch in each.deliveries()], steps()
    with ThreadPoolExecutor(threads) as pool:
        pushed = sum(pool.map(lambda n: _send(daemon, batches[n::threads]), range(threads)))
    wait_until(lambda: steps() >= before + pushed,
               lambda: f"{pushed} pushed steps, of which {steps() - before} came")


def report(daemon, *args):
    done = daemon.ctl("report", "--since", "2020-01-01", "--json", *args)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)
