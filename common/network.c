#include "common/network.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "common/units.h"

#define V4_AT 12

static const struct network v4_space = {{[10] = 0xff, [11] = 0xff}, 96};

struct network
network_of(const struct sockaddr_storage *socket)
{
	struct network address = v4_space;

	address.bits = 128;
	if (socket->ss_family == AF_INET)
		memcpy(address.bytes + V4_AT, &((const struct sockaddr_in *)socket)->sin_addr, 4);
	else if (socket->ss_family == AF_INET6)
		memcpy(address.bytes, &((const struct sockaddr_in6 *)socket)->sin6_addr, 16);
	return address;
}

bool
network_is_v4(const struct network *address)
{
	return network_contains(&v4_space, address);
}

struct network_text
network_text(const struct network *address)
{
	struct network_text out = {""};
	bool v4 = network_is_v4(address);

	inet_ntop(
	    v4 ? AF_INET : AF_INET6, address->bytes + (v4 ? V4_AT : 0), out.text, sizeof(out.text));
	return out;
}

bool
network_parse(struct network *network, const char *text)
{
	struct network_text host;
	size_t length = strcspn(text, "/");

	if (length >= sizeof(host.text))
		return false;
	snprintf(host.text, sizeof(host.text), "%.*s", (int)length, text);
	*network = v4_space;
	int64_t width = inet_pton(AF_INET, host.text, network->bytes + V4_AT) == 1 ? 32 : 128,
		bits = width;
	if ((width == 128 && inet_pton(AF_INET6, host.text, network->bytes) != 1) ||
	    (text[length] == '/' && !units_integer(text + length + 1, &bits)) || bits < 0 ||
	    bits > width)
		return false;
	network->bits = (int)(128 - width + bits);
	return true;
}

bool
network_contains(const struct network *network, const struct network *address)
{
	int whole = network->bits / 8, rest = network->bits % 8;

	return memcmp(network->bytes, address->bytes, (size_t)whole) == 0 &&
	    (rest == 0 || (network->bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0);
}
