"""Real GitLab deliveries, from ../shared where that exists."""

import csv
import json

import pytest

from harness.programs import SHARED

pytestmark = pytest.mark.shared


def summary(spans):
    """A trace in the columns of expected.tsv."""
    if not spans:
        return ["-"] * 6
    root, jobs = spans.one(level="pipeline"), spans.where(level="job")
    assert {span.trace_id for span in spans} == {root.trace_id}
    return [root.trace_id, str(root.start // 10**6), str(root.end // 10**6),
            root.attrs["cicd.pipeline.result"], str(len(jobs)), min(job.span_id for job in jobs)]


def test_each_payload_gives_its_expected_trace(start_daemon, sink, server_cert):
    folder = SHARED / "payloads"
    with (folder / "expected.tsv").open() as table:
        expected = {name: row for name, *row in list(csv.reader(table, delimiter="\t"))[1:]}
    assert set(expected) == {path.name for path in folder.glob("*.json")}

    daemon = start_daemon(sink, receiver={"tls": server_cert.config})
    found = {}
    for name in expected:
        event = "Job Hook" if name.startswith("job-") else "Pipeline Hook"
        reply = daemon.post((folder / name).read_bytes(), {"X-Gitlab-Event": event})
        assert reply.status == 200, (name, reply)
        found[name] = summary(daemon.settle(sink))
        sink.requests.clear()
    assert found == expected


@pytest.mark.parametrize("name, result, job_results", [
    ("success", "success", ["success"] * 15),
    ("canceled", "cancellation", ["cancellation"] + ["success"] * 3),
])
def test_sequence_replayed_twice_gives_each_span_once(daemon, sink, name, result, job_results):
    lines = (SHARED / "sequences" / f"{name}.jsonl").read_text().splitlines()
    for delivery in map(json.loads, lines * 2):
        reply = daemon.post(delivery["body"], {"X-Gitlab-Event": delivery["event"]})
        assert reply.status == 200, reply
    spans = daemon.settle(sink)
    assert not spans.repeats()
    root = spans.one(level="pipeline")
    assert root.attrs["cicd.pipeline.result"] == result
    jobs = spans.where(level="job", trace_id=root.trace_id, parent_id=root.span_id)
    assert sorted(job.attrs["cicd.pipeline.task.run.result"] for job in jobs) == job_results
    assert jobs == spans.where(level="job")
