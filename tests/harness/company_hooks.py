"""Delivers a simulated company's history to a daemon, as GitHub's final webhooks."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from . import github
from .company_model import DAY, HOSTED, SMALL
from .daemon import SECRET
from .payloads import EPOCH

BOT = {"login": "dependabot[bot]", "id": 49699333, "type": "Bot"}
QUEUE = {"login": "github-merge-queue[bot]", "id": 118344674, "type": "Bot"}
CONNECTIONS = 6


def _branch(push):
    if push.event == "merge_group":
        return f"gh-readonly-queue/main/pr-{push.change.number}-{push.sha[::-1]}"
    if push.event == "pull_request":
        return f"{'dependabot/npm/lib' if push.change.bot else 'feature'}-{push.change.number}"
    return "main"


def _steps(task, shift):
    """A cancellation cuts the planned steps short, and a lost runner leaves one in progress."""
    moment = task.started
    for name, seconds, conclusion in task.steps:
        end = min(moment + seconds, task.ended)
        if moment + seconds > task.ended + .001:
            conclusion = "cancelled" if moment < task.ended else "skipped"
        step = github.step(name, moment + shift, end + shift, conclusion)
        yield step if conclusion else {**step, "status": "in_progress", "completed_at": None}
        moment = end


def _job(task, run, id, shift):
    job, push = task.job, task.run.push
    name = f"{job.name} ({job.shard})" if job.shard else job.name
    if name == "lint" and push.at > push.repo.renames_at:
        name = "lint and format"
    ran, hosted = task.started and task.started < task.ended, task.pool in (HOSTED, SMALL)
    runner = {} if not ran else {"runner_id": id, "runner_name": f"GitHub Actions {id}"}
    if ran and not hosted:
        runner = {"runner_id": len(task.pool) * 100 + task.runner, "runner_group_name": "Default",
                  "runner_name": f"{task.pool}-{task.runner + 1}"}
    return github.job(run, name, task.created + shift, task.started + shift if ran else None,
                      task.ended + shift, task.conclusion, _steps(task, shift) if ran else (),
                      [task.pool] if hosted else ["self-hosted", task.pool], id, **runner)


def _hooks(run, run_id, job_ids, shift):
    push, repo = run.push, github.repository(run.push.repo.path)
    actor = github.USER
    if push.change and push.change.bot:
        actor = BOT
    elif push.repo.merge_queue and push.event in ("merge_group", "push"):
        actor = QUEUE
    whole = github.run(run_id, push.at + shift, run.ended + shift, run.conclusion, repo,
                       attempt=run.attempt, started=run.started + shift, branch=_branch(push),
                       sha=push.sha, event=push.event, name=run.workflow.file,
                       file=run.workflow.file, actor=actor,
                       triggering_actor=actor if run.attempt == 1 else github.USER,
                       pull=push.change.number if push.event == "pull_request" else None)
    return github.hooks(whole, [_job(task, whole, id, shift)
                                for task, id in zip(run.tasks, job_ids)], repo)


def deliver(daemon, company):
    """The history ends at last midnight. Each repository's runs come in the order of their ends."""
    shift = (time.time() // DAY - company.days) * DAY - EPOCH
    ids, run_ids, job_ids = itertools.count(1_000_000), {}, {}
    runs = [run for push in company.pushes for run in push.runs if run.ended]
    for run in runs:
        run_ids.setdefault((run.push, run.workflow.file), next(ids))
        job_ids[run] = [next(ids) for _ in run.tasks]
    runs.sort(key=lambda run: run.ended)

    def send(repos):
        paths = {repo.path for repo in repos}
        github.deliver_all(daemon, (
            body for run in runs if run.push.repo.path in paths
            for body in _hooks(run, run_ids[run.push, run.workflow.file], job_ids[run], shift)
        ), SECRET)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(send, [company.repos[n::CONNECTIONS] for n in range(CONNECTIONS)]))
