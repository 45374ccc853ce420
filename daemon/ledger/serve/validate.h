/* Whether what a worker sent may be stored. A worker that sends anything else is disconnected. */
#pragma once

#include <stdbool.h>

#include "proto/intake.pb-c.h"
#include "proto/junit.pb-c.h"

bool validate_lookup(const Lookup *);
bool validate_commit(const Commit *);
bool validate_push(const Push *);
bool validate_tests(const TestReport *);
