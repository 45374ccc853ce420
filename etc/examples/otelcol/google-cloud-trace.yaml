# For the Collector's contrib distribution, not for pipetrace. Its account needs the role
# roles/telemetry.tracesWriter, and the project needs the Telemetry and Cloud Trace APIs.
# With no queue and no batching here, pipetrace hears of each failure and keeps the data itself.
extensions:
  googleclientauth: {}
receivers:
  otlp:
    protocols:
      http: {endpoint: "localhost:4318"}
exporters:
  otlp_http:
    endpoint: https://telemetry.googleapis.com
    auth: {authenticator: googleclientauth}
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}
service:
  extensions: [googleclientauth]
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_http]}
