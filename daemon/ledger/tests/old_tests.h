/* Removes test results, in steps. A name outlives every report and summary that has its test. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Deletes one batch of what is expired or beyond the share. True if there may be more. */
bool old_tests_expire(void);
/* Deletes the oldest results until the share has room for `bytes`. False if that takes too long. */
bool old_tests_make_room(int64_t bytes);
/* Deletes one batch when the database is short of space. False if nothing may be deleted. */
bool old_tests_give_way(void);
/* Deletes one batch for a project whose pipelines are deleted. False if it had nothing left. */
bool old_tests_drop_project(int64_t project);
