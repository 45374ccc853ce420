/* Deletes data that no 200 has acknowledged. Each step returns false if nothing may be deleted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool optional_drop_tasks(void);
/* Drops projects that have no history left. */
bool optional_drop_projects(void);
/* Drops one project's cached search, even if the share is not full. */
bool optional_drop_result(void);
/* Drops cached searches, then memos of deleted projects, then the list's rows. */
bool optional_drop_findings(void);
/* Drops the series that remained when metrics were turned off. */
bool optional_drop_series(void);

int64_t optional_tasks_given_up(void);
