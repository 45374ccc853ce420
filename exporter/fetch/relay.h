/* Makes the parser's requests, and passes each body on no faster than the parser takes it. */
#pragma once

#include <stdint.h>

#include "common/role.h"

void relay_setup(void);
void relay_accept(enum role peer, uint32_t id, int fd);
