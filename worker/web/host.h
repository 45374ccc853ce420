/*
 * Which host names the pages accept. Any other name may be an attacker's, pointed at this address
 * (DNS rebinding).
 */
#pragma once

#include <stdbool.h>

/* `header` is the request's Host, or NULL. Ports are not compared, since tunnels change them. */
bool host_is_ours(const char *header, const char *endpoint, const char *url);
