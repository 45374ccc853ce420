/* GitHub Apps' private keys, which are used only to sign JWTs. */
#pragma once

#include "common/arena.h"
#include "proto/config.pb-c.h"
#include "proto/signer.pb-c.h"

/* Exits on a bad key. Reads files, so it comes before confinement. */
void jwt_load_all(const Config *);

/* Writes the claims itself, and signs them. "" for an App that is not configured. */
char *jwt_issue(struct arena *, const JwtOrder *);
