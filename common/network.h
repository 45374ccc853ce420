/* IP addresses and networks of both families, with IPv4 mapped into IPv6. */
#pragma once

#include <sys/socket.h>

#include "common/base.h"

struct network {
	uint8_t bytes[16];
	int bits;
};

struct network_text {
	char text[48];
};

struct network network_of(const struct sockaddr_storage *);
struct network_text network_text(const struct network *);
bool network_is_v4(const struct network *);

/* "192.0.2.0/24", "2001:db8::/32", or one address. */
bool network_parse(struct network *, const char *text);
bool network_contains(const struct network *, const struct network *address);
