#!/bin/sh
# usage: tests/demo.sh [BUILD]
# Starts the daemon on loopback, posts a sample pipeline over TLS, shows the waterfall, stops.
set -eu
cd "$(dirname "$0")/.."

daemon=${1:-build}/bin/pipetraced
sample=etc/sample-pipeline.json
pid=
dir=$(mktemp -d)

clean_up() {
	if [ -n "$pid" ]; then
		kill "$pid" 2>/dev/null || :
		wait "$pid" || :
	fi
	rm -rf "$dir"
}
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM

step() {
	printf '\n==> %s\n' "$*"
}

fail() {
	printf 'demo: %s. The log:\n' "$*" >&2
	cat "$dir/log" >&2
	exit 1
}

# Waits up to ten seconds for the daemon to write a pattern to a file.
await() {
	tries=100
	until grep -qs "$1" "$2"; do
		tries=$((tries - 1))
		[ "$tries" -gt 0 ] && kill -0 "$pid" 2>/dev/null || return 1
		sleep 0.1
	done
}

# Started as root, the daemon changes user and must still reach its state folder.
chmod 711 "$dir"
umask 077
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
	-subj /CN=pipetrace-demo -addext subjectAltName=IP:127.0.0.1 \
	-keyout "$dir/key.pem" -out "$dir/cert.pem" 2>"$dir/log" || fail "openssl made no certificate"
openssl rand -hex 32 >"$dir/secret"
cat >"$dir/pipetrace.yaml" <<END
daemon:
  state_dir: "$dir/state"
receivers:
  gitlab:
    endpoint: 127.0.0.1:0
    tls: {cert_file: "$dir/cert.pem", key_file: "$dir/key.pem"}
    secret: "\${file:$dir/secret}"
service:
  pipelines:
    traces:
      receivers: [gitlab]
END

step "Starting $daemon with a throwaway certificate and secret"
# An empty environment, or an exporter named there would be sent the sample.
env -i "$daemon" -f "$dir/pipetrace.yaml" >"$dir/waterfall" 2>"$dir/log" &
pid=$!
await 'ready on https://' "$dir/log" || fail "the daemon did not start"
url=$(sed -n 's|.*ready on \(https://[0-9.:]*\).*|\1|p' "$dir/log")/v0.1/traces

step "Posting $sample to $url, as GitLab would"
status=$(curl -q --silent --show-error --noproxy '*' --max-time 10 --cacert "$dir/cert.pem" \
	--header 'Content-Type: application/json' --header 'X-Gitlab-Event: Pipeline Hook' \
	--header "X-Gitlab-Token: $(cat "$dir/secret")" --data-binary "@$sample" \
	--output "$dir/reply" --write-out '%{http_code}' "$url") || fail "no reply"
printf '%s %s\n' "$status" "$(cat "$dir/reply")"
[ "$status" = 200 ] || fail "the daemon refused the sample"

# SIGTERM flushes, so the waterfall is whole once the daemon has gone.
kill "$pid"
status=0
wait "$pid" || status=$?
pid=
[ "$status" -eq 0 ] || fail "the daemon stopped with status $status"
[ -s "$dir/waterfall" ] || fail "the daemon printed no waterfall"

step "The trace, as the daemon printed it"
cat "$dir/waterfall"

step "The daemon has stopped. To connect a real GitLab:"
cat <<END
1. Write a random secret to /etc/pipetrace/secret, and this to /etc/pipetrace/config.yaml:

     receivers:
       gitlab:
         endpoint: 0.0.0.0:443
         tls: {cert_file: /etc/pipetrace/chain.pem, key_file: /etc/pipetrace/key.pem}
         secret: \${file:/etc/pipetrace/secret}
     exporters:
       otlp_http: {endpoint: "https://YOUR-BACKEND:4318"}
     service:
       pipelines:
         traces: {receivers: [gitlab], exporters: [otlp_http]}

2. Run: sudo $daemon
3. In your project or group, open Settings > Webhooks and add https://YOUR-HOST/v0.1/traces
   with that secret token. Tick "Pipeline events" and "Job events".
END
