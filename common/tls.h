/*
 * A listener's TLS settings. The roles serve with them, and the configuration's reader
 * tries them.
 */
#pragma once

#include <openssl/ssl.h>

#include "common/base.h"

/* Has no certificate yet. Exits on failure. Reads files, so it precedes confinement. */
SSL_CTX *tls_new_server(bool only_13);

/* After a failure of these, tls_reason() says why. */
bool tls_use_chain(SSL_CTX *, const char *pem);
bool tls_demand_client_certificate(SSL_CTX *, const char *authorities);
/* Whether a handshake completes, which proves the key, and that the library accepts the chain. */
bool tls_self_test(SSL_CTX *);

/* The library's first error since the last call. */
const char *tls_reason(void);
