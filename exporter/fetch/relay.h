/* Makes the parser's requests, and passes each body on no faster than the parser takes it. */
#pragma once

#include "common/role.h"
#include <stdint.h>

void relay_setup(void);
void relay_accept(enum role peer, uint32_t id, int fd);
