/* A private key that lives in the signer. OpenSSL waits while each signature is fetched. */
#pragma once

#include <openssl/ssl.h>

#include "common/base.h"
#include "proto/config.pb-c.h"

/*
 * `index` names its key to the signer. Exits on failure. Reads files, so it precedes
 * confinement.
 */
SSL_CTX *remote_key_context(const Listener *, uint32_t index);

/* Links to the signer. `changed` runs whenever remote_key_usable() changes. */
void remote_key_link(void (*changed)(void));
bool remote_key_usable(void);
