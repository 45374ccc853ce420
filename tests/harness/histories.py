"""Invents the life of a pipeline and its children, as the hooks that GitLab would send."""

from harness.payloads import downstream, job, job_hook, new_id, pipeline, pipeline_id, trigger


class History:
    """`modern` adds the fields of GitLab 19.2. `family` is this pipeline and all below it."""

    def __init__(self, rng, modern, now=0, parent=None, bridge=None):
        self.rng, self.modern, self.parent, self.bridge = rng, modern, parent, bridge
        self.id, self.created, self.now, self.finished = new_id(), now, now, None
        self.root = parent.root if parent else self
        self.depth = parent.depth + 1 if parent else 0
        self.latest, self.bridges = {}, []
        self.hooks, self.attempts, self.family = [], [], [self]
        self._live()

    def _hook(self, status):
        body = pipeline([dict(build) for build in self.latest.values()], status, self.created,
                        self.finished, id=self.id)
        if self.modern:
            body["bridges"] = [dict(bridge) for bridge in self.bridges]
            body["object_attributes"]["root_pipeline_id"] = self.root.id
        if self.parent:
            downstream(body, pipeline(id=self.parent.id), self.modern and self.bridge)
        return body

    def _start(self, name, status):
        """Returns the attempt as it will end, while `latest` shows it running."""
        queued = self.rng.randint(0, 5)
        started = self.now + queued
        final = job(name, status, started, started + self.rng.randint(1, 40), float(queued),
                    stage=self.rng.choice(["build", "test"]))
        self.latest[name] = {**final, "status": "running", "finished_at": None}
        self.hooks.append(job_hook(self.latest[name], self._hook("running")))
        self.hooks.append(job_hook(final, self._hook("running")))
        self.attempts.append(final)
        return final, started + final["duration"]

    def _run(self, name):
        """Runs a job, with automatic retries."""
        while True:
            self.latest[name], self.now = self._start(
                name, self.rng.choice(["success", "success", "failed"]))
            if self.latest[name]["status"] == "success" or self.rng.random() < 0.5:
                return

    def _trigger(self):
        bridge = trigger(f"child {len(self.bridges)}", started=self.now, finished=self.now + 1)
        child = History(self.rng, self.modern, self.now, self, bridge)
        self.family += child.family
        if self.rng.random() < 0.5:  # strategy: depend
            bridge.update(trigger(bridge["name"], started=self.now, finished=child.now,
                                  id=bridge["id"]))
            self.now = child.now
        self.now += 1
        self.bridges.append(bridge)

    def _stop(self, status=None):
        failed = any(build["status"] == "failed" for build in self.latest.values())
        self.finished = self.finished if status == "manual" else self.now
        self.hooks.append(self._hook(status or ("failed" if failed else "success")))
        self.now += self.rng.choice([0, 1, 600])

    def _live(self):
        rng = self.rng
        self.hooks.append(self._hook("pending"))
        for number in range(rng.randint(1, 4)):
            self._run(f"job {number}")
            if self.depth < 2 and rng.random() < 0.25:
                self._trigger()
        if rng.random() < 0.3:
            self.latest["gate"] = job("gate", "manual", None, None, None, manual=True)
            self._stop("manual")
            self._run("gate")
        if rng.random() < 0.2:  # canceled while a job still runs
            final, end = self._start("slow", "canceled")
            self.now = end - rng.randint(0, final["duration"])
            self._stop("canceled")
            self.latest["slow"], self.now = final, max(self.now, end)
        else:
            self._stop()
        while rng.random() < 0.3:
            name = rng.choice(list(self.latest))
            self.hooks.append(self._hook("running"))
            self._run(name)
            self._stop()

    def deliveries(self):
        """All hooks of the family, shuffled, and some twice."""
        hooks = [hook for member in self.family for hook in member.hooks]
        hooks += self.rng.sample(hooks, len(hooks) // 4)
        self.rng.shuffle(hooks)
        # Without root_pipeline_id, the ledger must have heard of the link in between.
        links = [self.rng.choice([h for h in member.hooks if h["object_kind"] == "pipeline"])
                 for member in self.family if member.depth == 1 and not self.modern]
        for link in links:
            below = {m.id for m in self.family if m.parent and m.parent.id == pipeline_id(link)}
            first = next((at for at, hook in enumerate(hooks) if hook["object_kind"] == "pipeline"
                          and pipeline_id(hook) in below), len(hooks))
            hooks.insert(self.rng.randint(0, first), link)
        return hooks
