# To an OpenTelemetry Collector on the same host.
receivers:
  gitlab:
    endpoint: 0.0.0.0:443
    tls: {cert_file: /etc/pipetrace/tls/chain.pem, key_file: /etc/pipetrace/tls/key.pem}
    secret: ${file:/etc/pipetrace/secret}
exporters:
  otlp_http:
    endpoint: http://localhost:4318
