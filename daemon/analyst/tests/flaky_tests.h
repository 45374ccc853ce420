/* What each test's flakes cost, and since which commit it has them. */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/tests/test_flakes.h"
#include "proto/tests.pb-c.h"

/* Shares the wait that a family's flaky finding has among the tests that failed its attempts. */
void flaky_tests_charge(struct search *, struct test_flakes);
/* Of one test's flakes. NULL unless they clearly began within the period. */
TestChange *flaky_tests_onset(
    struct search *, const struct test_record *, struct test_flakes group);
/* The commit and the numbers of a finding that is only a draft. It points into the draft. */
TestChange *flaky_tests_change_of(struct arena *, const Finding *);
