/* The listener's TLS settings. */
#pragma once

#include <openssl/ssl.h>

#include "proto/config.pb-c.h"

/* Exits on failure. Reads files, so it comes before confinement. */
SSL_CTX *tls_context(const Config *);
