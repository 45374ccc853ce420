# To Grafana Tempo. Spans arrive when a pipeline stops, long after they began, so raise Tempo's
# ingestion_time_range_slack (2m) past your longest pipeline, or searches by time will miss them.
receivers:
  gitlab:
    endpoint: 0.0.0.0:443
    tls: {cert_file: /etc/pipetrace/tls/chain.pem, key_file: /etc/pipetrace/tls/key.pem}
    secret: ${file:/etc/pipetrace/secret}
exporters:
  otlp_http/tempo:
    endpoint: https://tempo.example.com:4318
    headers: {x-scope-orgid: ci}    # the tenant, if Tempo has several
