/* What each test's flakes cost, and since which commit it has them. */
#pragma once

#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/tests/test_flakes.h"

/* Splits the wait of a family's flaky finding among the tests that failed its attempts. */
void flaky_tests_charge(struct search *, struct test_flakes);
/*
 * Describes one test's flakes: whether they are `ongoing`, and if they clearly began within the
 * period, their `time`, rates and commit, with that commit's words as `text`.
 */
Finding *flaky_tests_course(struct search *, const struct test_record *, struct test_flakes group);
