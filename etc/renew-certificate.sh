#!/bin/sh
# usage: renew-certificate.sh [CHAIN KEY]
# Installs a renewed certificate where pipetrace's roles can read it, and reloads. Without
# arguments it is a certbot deploy hook. A pair that the daemon would refuse is not kept.
set -eu

chain=${1:-${RENEWED_LINEAGE:?name the chain and the key}/fullchain.pem}
key=${2:-${RENEWED_LINEAGE:?name the chain and the key}/privkey.pem}
dir=${PIPETRACE_TLS_DIR:-/etc/pipetrace/tls}
# The key's group stays as it is; the first key gets the group of the daemon's own user.
group=${PIPETRACE_KEY_GROUP:-$(find "$dir/key.pem" -exec ls -ln {} + 2>/dev/null | awk '{print $4}')}

if [ "$(openssl x509 -in "$chain" -noout -pubkey)" != "$(openssl pkey -in "$key" -pubout)" ]; then
	echo "$0: $key is not the key of $chain" >&2
	exit 1
fi

install -d -m 755 "$dir"
install -m 644 "$chain" "$dir/chain.pem.new"
install -m 640 -g "${group:-_pipetrace}" "$key" "$dir/key.pem.new"
mv "$dir/key.pem.new" "$dir/key.pem"
mv "$dir/chain.pem.new" "$dir/chain.pem"

if [ -n "${PIPETRACE_RELOAD:-}" ]; then
	sh -c "$PIPETRACE_RELOAD"
elif [ "$(uname)" = OpenBSD ]; then
	rcctl reload pipetraced
else
	systemctl try-reload-or-restart pipetrace.service
fi
