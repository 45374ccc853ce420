/* Base64 and percent-encoding. */
#pragma once

#include "common/arena.h"

/* Standard base64, padded or not. Bad text gives no bytes. */
ProtobufCBinaryData codec_unbase64(struct arena *, const char *text);

/* Decodes %XX in the first `length` bytes. NULL for a bad escape or an escaped NUL. */
char *codec_unpercent(struct arena *, const char *text, size_t length);
