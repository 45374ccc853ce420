/* Questions about history, which go to the analyst on a socket that the ledger hands over. */
#pragma once

#include "daemon/ctl/client.h"

/* Returns the answer, or exits. If the analyst dies meanwhile, its replacement is asked. */
void *consult_analyst(
    struct client *, uint32_t type, const void *request, const ProtobufCMessageDescriptor *answer);
