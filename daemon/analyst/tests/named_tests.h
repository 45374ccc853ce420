/* Names the tests behind a project's `flaky` and `slower` findings. */
#pragma once

#include "daemon/analyst/causes/finding.h"

/* It also adds a finding for a slowed test that no single job fully shows. */
void named_tests_find(struct search *);
