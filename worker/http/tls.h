/* The listener's TLS settings. */
#pragma once

#include <openssl/ssl.h>

#include "common/base.h"
#include "proto/config.pb-c.h"

/* Exits on failure. Reads files, so it comes before confinement. */
SSL_CTX *tls_context(const Config *);

/* Whether a handshake completes, which proves the signer and its key. */
bool tls_self_test(SSL_CTX *);
