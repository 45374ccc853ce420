/* Names a group of a log. A title that is a command loses its arguments, which may hold secrets. */
#pragma once

#include <stdbool.h>

#include "worker/joblog/lines.h"

enum bktitle_origin {
	BKTITLE_PRINTED, /* on purpose */
	/* After "+++ ", which bash's `set -x` also writes, three levels deep. */
	BKTITLE_MAYBE_TRACE,
	BKTITLE_LIKELY_TRACE, /* the same, while bash traces and has shown no echo of it */
};

void bktitle_name(char name[LINES_KEPT + 1], const char *title, enum bktitle_origin);
