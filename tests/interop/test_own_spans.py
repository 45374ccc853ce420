"""A job's own spans, sent by a real SDK, nest under the job in a real Jaeger."""

from servers import TOOLS, Jaeger, parent_of

from harness.ci_include import include
from harness.payloads import job, pipeline, pipeline_id, trace_id


def test_sdk_span_nests_under_the_job(start_daemon, tmp_path):
    body = pipeline([job("unit")])
    with Jaeger(tmp_path) as jaeger:
        done = include(f"'{TOOLS / 'sdk'}'", CI_PIPELINE_ID=str(pipeline_id(body)),
                       CI_JOB_ID=str(body["builds"][0]["id"]),
                       OTEL_EXPORTER_OTLP_ENDPOINT=jaeger.url)
        assert done.returncode == 0, done.stderr
        start_daemon(jaeger).store(body)
        spans = jaeger.trace(trace_id(body), 4)
    assert parent_of(spans["the job's own work"]) == spans["unit"]["spanID"]
