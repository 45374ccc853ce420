/* The TLS private keys, which are used only to sign handshakes. */
#pragma once

#include "common/arena.h"
#include "common/role.h"
#include "proto/config.pb-c.h"
#include "proto/signer.pb-c.h"

/* Exits on a bad key. Reads files, so it comes before confinement. */
void key_load_all(const Config *);

/*
 * A role can use only its own listeners' keys. Returns no bytes unless the request fits a
 * handshake.
 */
ProtobufCBinaryData key_sign(struct arena *, enum role asker, const Signing *);
