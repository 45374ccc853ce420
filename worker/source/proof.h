/* Checks signatures, in constant time. */
#pragma once

#include <stdbool.h>

#include "common/buf.h"
#include "proto/config.pb-c.h"

#define PROOF_MAC_SIZE 32

/* Whether `given` is the HMAC-SHA256 of `prefix` and then `body`. */
bool proof_is_mac(
    ProtobufCBinaryData key, const char *prefix, const struct buf *body, ProtobufCBinaryData given);
/* The same for the 64 hex digits at `digits`, under any of the receiver's secrets. */
bool proof_is_signed(
    const Receiver *, const char *prefix, const struct buf *body, const char *digits);
/* Whether a signature's Unix time is within the receiver's tolerance. */
bool proof_is_fresh(const Receiver *, const char *signed_at, int64_t now_s);
