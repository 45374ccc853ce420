#include "common/outcome.h"

const char *const outcome_names[OUTCOME_COUNT] = {"stored", "duplicate", "filtered", "unfinished",
    "ignored", "invalid", "unauthorized", "unavailable"};
