# To Jaeger, which takes OTLP itself. Search under the project's path as the service.
receivers:
  gitlab:
    endpoint: 0.0.0.0:443
    tls: {cert_file: /etc/pipetrace/tls/chain.pem, key_file: /etc/pipetrace/tls/key.pem}
    secret: ${file:/etc/pipetrace/secret}
exporters:
  otlp_grpc/jaeger:
    endpoint: localhost:4317
    tls: {insecure: true}
