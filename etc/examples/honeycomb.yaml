# To Honeycomb. It makes a dataset for each service.name, so one name keeps all projects together.
receivers:
  gitlab:
    endpoint: 0.0.0.0:443
    tls: {cert_file: /etc/pipetrace/tls/chain.pem, key_file: /etc/pipetrace/tls/key.pem}
    secret: ${file:/etc/pipetrace/secret}
    traces: {service_name: gitlab-ci}
exporters:
  otlp_http/honeycomb:
    endpoint: https://api.honeycomb.io
    headers: {x-honeycomb-team: "${file:/etc/pipetrace/backend-auth}"}
