/* Compares what a peer presents with secrets, in constant time. */
#pragma once

#include "worker/http/request.h"

/* Loads SHA-256, which may read files: call it before confinement. */
void secret_setup(void);

/* `given` may be NULL. */
bool secret_is_among(char *const *secrets, size_t count, const char *given);
/* Whether the request has "Authorization: Bearer" and one of the tokens. */
bool secret_is_borne(char *const *tokens, size_t count, const struct request *);
