/* Which merge request comments (remarks) may be posted with a receiver's comment token. */
#pragma once

#include "common/base.h"
#include "proto/config.pb-c.h"
#include "proto/remark.pb-c.h"

#define REMARK_CAUSES_MAX 5
#define REMARK_SIZE_MAX (48 * KIB) /* packed */

/* Why this comment may not be posted, or NULL. */
const char *remark_refusal(const Receiver *, const Remark *);
