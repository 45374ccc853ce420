"""Whatever a pipeline goes through, and however its events arrive, its trace comes out whole."""

import random
from collections import Counter

import pytest

from harness.lifecycle import Family
from harness.payloads import trace_id
from harness.trial import SHORT


@pytest.mark.parametrize("seed", range(8))
def test_invented_histories(start_daemon, sink, seed):
    rng = random.Random(seed)
    same_trace, stage_spans, crashes = bool(seed & 1), bool(seed & 2), bool(seed & 4)
    daemon = start_daemon(sink, receiver={"traces": {
        "on_retry": "same_trace" if same_trace else "new_trace", "stage_spans": stage_spans}})
    roots = [Family(f"{seed}/{n}", modern=n % 2 == 0, beyond_api=True)
             for n in range(10 if SHORT else 24)]
    for root in roots:
        for hook in root.shuffled_hooks():
            assert daemon.post(hook).status == 200
            if rng.random() < 0.005 and crashes:
                daemon.kill_all()
                daemon.start()
            elif rng.random() < 0.005:
                daemon.restart()

    received = daemon.settle(sink)
    spans = {span.key: span for span in received}
    # A crash may repeat a delivery, but never changes it.
    assert all(span == spans[span.key] for span in received)
    assert crashes or len(spans) == len(received)

    exported = Counter(int(span.attrs["cicd.pipeline.task.run.id"]) for span in spans.values()
                       if span.level in ("job", "trigger"))
    assert exported == Counter(attempt["id"] for root in roots for attempt in root.ended)
    assert any(2 in root.depths.values() for root in roots)

    root_of = {str(member): root.root_id for root in roots for member in root.depths}
    for span in spans.values():
        assert span.start <= span.end
        assert span.parent_id is None or (span.trace_id, span.parent_id) in spans, span
        if same_trace or span.level == "trigger" or span.attrs.get("pipetrace.run.number") == 1:
            assert span.trace_id == trace_id(root_of[span.resource["cicd.pipeline.run.id"]])
