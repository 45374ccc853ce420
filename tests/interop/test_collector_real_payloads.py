"""Real deliveries from ../shared, through the daemon over TLS and into the Collector."""

import csv
import json

import pytest

from harness import payloads
from harness.programs import SHARED

pytestmark = pytest.mark.shared

PAYLOADS = SHARED / "payloads"


def expected_row(name):
    with (PAYLOADS / "expected.tsv").open(newline="") as table:
        return {row[0]: row[1:] for row in csv.reader(table, delimiter="\t")}[name]


def row_of(spans):
    """The columns of expected.tsv that these spans make."""
    if not spans:
        return ["-"] * 6
    root, jobs = spans.one(level="pipeline"), spans.where(level="job")
    assert {span.trace_id for span in spans} == {root.trace_id}
    assert {span.parent_id for span in jobs} == {root.span_id}
    return [root.trace_id, str(root.start // 10**6), str(root.end // 10**6),
            root.attrs["cicd.pipeline.result"], str(len(jobs)), min(span.span_id for span in jobs)]


@pytest.mark.parametrize("name", sorted(path.name for path in PAYLOADS.glob("*.json")))
def test_payload_gives_its_expected_trace(relay, collector, name):
    body = (PAYLOADS / name).read_bytes()

    reply = relay.post(body, {"X-Gitlab-Event": payloads.EVENTS[json.loads(body)["object_kind"]]})

    assert reply.status == 200, reply
    spans = relay.settle(collector)
    assert row_of(spans) == expected_row(name)
    assert not spans.repeats()


@pytest.mark.parametrize("name, number, result, jobs, queues", [
    ("success.jsonl", 497051634, "success", 15, 15),
    ("canceled.jsonl", 692601837, "cancellation", 4, 3),
])
def test_sequence_replayed_twice_gives_each_span_once(
        relay, collector, name, number, result, jobs, queues):
    deliveries = [json.loads(line)
                  for line in (SHARED / "sequences" / name).read_bytes().splitlines()]

    for delivery in deliveries * 2:
        reply = relay.post(delivery["body"], {"X-Gitlab-Event": delivery["event"]})
        assert reply.status == 200, reply

    spans = relay.settle(collector)
    assert not spans.repeats()
    assert {span.trace_id for span in spans} == {payloads.trace_id(number)}
    assert sorted(span.level for span in spans) == (
        ["job"] * jobs + ["pipeline"] + ["queue"] * queues)
    assert spans.one(level="pipeline").attrs["cicd.pipeline.result"] == result

    # Where a Job Hook disagrees with the last Pipeline Hook, the Pipeline Hook wins.
    last = [each["body"] for each in deliveries if each["event"] == "Pipeline Hook"][-1]
    results = {"success": "success", "canceled": "cancellation"}
    assert {span.span_id: span.attrs["cicd.pipeline.task.run.result"]
            for span in spans.where(level="job")} == {
        payloads.job_span_id(number, build["id"]): results[build["status"]]
        for build in last["builds"] if build["finished_at"]}
