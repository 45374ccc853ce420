"""The Collector decodes what we encode, and finds in it what we meant."""

import pytest

from harness import otlp, payloads, programs
from harness.payloads import job, nanos, pipeline

SAMPLE = programs.ROOT / "etc" / "sample-pipeline.json"


def by_id(spans):
    return sorted(spans, key=lambda span: span.key)


@pytest.mark.parametrize("compression", ["gzip", "none"])
def test_ids_times_kinds_and_status(start_relay, collector, compression):
    relay = start_relay(exporter={"compression": compression})
    passed = job("compile", started=10, finished=40, queued=4.5)
    failed = job("unit", "failed", started=50, finished=90, id=2**40 + 1)
    hook = pipeline([passed, failed], "failed", finished=95)
    number = payloads.pipeline_id(hook)

    relay.store(hook)
    spans = relay.settle(collector)

    assert spans.names() == ["RUN acme/shop", "compile", "queued", "queued", "unit"]
    assert {span.trace_id for span in spans} == {payloads.trace_id(hook)}
    root = spans.one(span_id=payloads.pipeline_span_id(number))
    assert (root.parent_id, root.kind, root.status) == (None, otlp.SERVER, otlp.ERROR)
    assert (root.start, root.end) == (nanos(0), nanos(95))
    assert root.resource["service.name"] == "acme/shop"
    assert root.scope == "pipetrace"
    assert root.schema_url == "https://opentelemetry.io/schemas/1.44.0"

    good = spans.one(span_id=payloads.job_span_id(number, passed["id"]))
    assert (good.parent_id, good.kind, good.status) == (root.span_id, otlp.INTERNAL, otlp.UNSET)
    assert (good.start, good.end) == (nanos(10), nanos(40))
    queue = spans.one(parent_id=good.span_id)
    assert (queue.start, queue.end) == (nanos(5.5), nanos(10))

    bad = spans.one(span_id=payloads.job_span_id(number, failed["id"]))
    assert (bad.status, bad.attrs["error.type"]) == (otlp.ERROR, "script_failure")
    assert "script_failure" in bad.status_message


def test_every_attribute_type(relay, collector):
    runner = {**payloads.RUNNER, "tags": ["arm64", "docker"]}
    build = job(queued=2.25, allow_failure=False, runner=runner)
    relay.store(pipeline([build]))

    attrs = relay.settle(collector).one(level="job").all_attrs

    expected = {
        "cicd.pipeline.task.run.id": str(build["id"]),
        "pipetrace.attempt": 1,
        "gitlab.job.queued_duration": 2.25,
        "cicd.worker.shared": True,
        "gitlab.job.allow_failure": False,  # a zero value is sent too
        "cicd.worker.tags": ["arm64", "docker"],
    }
    for key, value in expected.items():
        assert (attrs[key], type(attrs[key])) == (value, type(value)), key


def test_a_retry_links_to_the_first_run(relay, collector):
    kept = job("compile")
    first = pipeline([kept, job("unit", "failed", 50, 90)], "failed")
    number = payloads.pipeline_id(first)
    relay.store(first)
    relay.store(pipeline([kept, job("unit", started=200, finished=240)], finished=241, id=number))

    spans = relay.settle(collector)

    original, retry = sorted(spans.where(level="pipeline"), key=lambda span: span.start)
    assert original.key == (payloads.trace_id(first), payloads.pipeline_span_id(number))
    assert retry.trace_id != original.trace_id
    assert [(link.trace_id, link.span_id) for link in retry.links] == [original.key]
    assert spans.where(trace_id=retry.trace_id, level="job").names() == ["unit"]


def relay_text(relay, collector, literal):
    """The job's name, when `literal` is the inside of the JSON strings that authors control."""
    hook = pipeline([job("@TEXT@", stage="@TEXT@")], name="@TEXT@", ref="@TEXT@")
    relay.store(payloads.encode(hook).replace(b"@TEXT@", literal))
    spans = relay.settle(collector)
    assert sorted(span.level for span in spans) == ["job", "pipeline", "queue"]
    return spans.one(level="job").name


@pytest.mark.parametrize("literal, text", [
    ("構築 сборка بناء".encode(), "構築 сборка بناء"),
    ("e\u0301 \U0001f680".encode(), "e\u0301 \U0001f680"),
    (rb"\u00e9 \ud83d\ude80", "\u00e9 \U0001f680"),
    (rb"\"quoted\" \\ %s %n", '"quoted" \\ %s %n'),
], ids=["scripts", "combining-and-astral", "escaped", "punctuation"])
def test_valid_text_arrives_unchanged(relay, collector, literal, text):
    assert relay_text(relay, collector, literal) == text


@pytest.mark.parametrize("literal", [
    b"\xff\xfe", b"\xe2\x82", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80",
    rb"\ud83d", rb"\ude80",
], ids=["stray", "cut", "overlong", "surrogate", "too-high", "lone-high", "lone-low"])
def test_invalid_text_is_replaced(relay, collector, literal):
    name = relay_text(relay, collector, b"<" + literal + b">")
    assert (name[0], set(name[1:-1]), name[-1]) == ("<", {"\ufffd"}, ">")


@pytest.mark.parametrize("literal", [rb"\u0000", rb"\u001b[2J", rb"\r\n", rb"\u202e\u2028"],
                         ids=["nul", "escape", "newline", "bidi"])
def test_control_characters_cut_nothing_off(relay, collector, literal):
    name = relay_text(relay, collector, b"before" + literal + b"after")
    assert name.startswith("before") and name.endswith("after")


@pytest.mark.parametrize("offset", range(4))
def test_long_text_is_cut_between_characters(relay, collector, offset):
    text = "x" * offset + "\U0001f680" * 50_000
    name = relay_text(relay, collector, text.encode())
    assert 100 < len(name.encode()) < len(text.encode())
    assert text.startswith(name.rstrip(".\u2026"))


def test_batches_of_many_pipelines(start_relay, collector):
    relay = start_relay(processors={"batch": {"timeout": "500ms"}})
    hooks = [pipeline([job(f"shard {n}") for n in range(40)],
                      in_project=payloads.project(f"acme/app-{i}", id=i)) for i in range(1, 21)]
    for hook in hooks:
        relay.store(hook)

    spans = relay.settle(collector)

    assert len(spans) == 20 * 81 and not spans.repeats()
    assert {(span.trace_id, span.resource["service.name"]) for span in spans} == {
        (payloads.trace_id(hook), hook["project"]["path_with_namespace"]) for hook in hooks}


@pytest.mark.parametrize("format, content_type", [
    ("proto", "application/x-protobuf"), ("json", "application/json")])
def test_translate_gives_what_the_daemon_sends(relay, collector, format, content_type):
    relay.store(SAMPLE.read_bytes())
    sent = relay.settle(collector)
    assert len(sent.where(level="job")) == 9
    already = len(collector.spans)

    done = programs.pipetracectl("translate", "--format", format, SAMPLE, text=False)
    assert done.returncode == 0, done.stderr
    collector.export(done.stdout, content_type)

    assert by_id(collector.wait_for(already + len(sent))[already:]) == by_id(sent)


def test_the_harness_decodes_as_the_collector_does(relay, collector):
    """The end-to-end tests trust the harness's own decoder."""
    relay.store(SAMPLE.read_bytes())
    sent = relay.settle(collector)
    assert sent and by_id(programs.translate(SAMPLE.read_bytes())) == by_id(sent)
