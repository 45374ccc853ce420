# To Google Cloud Trace, through a Collector that holds the Google credentials and renews their
# token: see otelcol/google-cloud-trace.yaml. Requests stay within Cloud Trace's limits by default.
receivers:
  gitlab:
    endpoint: 0.0.0.0:443
    tls: {cert_file: /etc/pipetrace/tls/chain.pem, key_file: /etc/pipetrace/tls/key.pem}
    secret: ${file:/etc/pipetrace/secret}
    traces:
      resource_attributes: {gcp.project_id: my-project}    # Google refuses spans without it
exporters:
  otlp_http:
    endpoint: http://localhost:4318
