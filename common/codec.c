/* OpenSSL has base64, but the exporter links only libcurl, whose TLS library may be another. */
#include "common/codec.h"

#include <string.h>

#include "common/text.h"

ProtobufCBinaryData
codec_unbase64(struct arena *arena, const char *text)
{
	static const char alphabet[] =
	    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t digits = strspn(text, alphabet), padding = strspn(text + digits, "=");
	ProtobufCBinaryData out = {0, arena_alloc(arena, digits)};
	unsigned pending = 0, bits = 0;

	if (text[digits + padding] != '\0' || padding > 2 || digits % 4 == 1)
		return out;
	for (size_t i = 0; i < digits; i++) {
		pending =
		    (pending << 6 | (unsigned)(strchr(alphabet, text[i]) - alphabet)) & 0xffff;
		if ((bits += 6) >= 8)
			out.data[out.len++] = (uint8_t)(pending >> (bits -= 8));
	}
	return out;
}

char *
codec_unpercent(struct arena *arena, const char *text, size_t length)
{
	char *out = arena_alloc(arena, length + 1);
	size_t used = 0;

	for (size_t i = 0; i < length; i++) {
		uint8_t byte = (uint8_t)text[i];

		if (byte == '%') {
			if (length - i < 3 || !text_unhex(&byte, text + i + 1, 1) || byte == 0)
				return NULL;
			i += 2;
		}
		out[used++] = (char)byte;
	}
	out[used] = '\0';
	return out;
}
