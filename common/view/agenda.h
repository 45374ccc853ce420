/* The order in which a report lists things: the few to do first, and then the rest. */
#pragma once

#include "common/view/view.h"

#define AGENDA_FIRST 3

/* The reader sees each item numbered by its position in `items`, from 1. */
struct agenda {
	struct agenda_item {
		const Finding *finding; /* either this or the next */
		const WhatIf *what_if;
	} * items;
	size_t n_first, n_items; /* those after the first are all findings */
	int64_t findings_left_out;
	const WhatIf **what_ifs; /* the other ones */
	size_t n_what_ifs, what_ifs_left_out;
	size_t n_breakdowns, n_rows; /* to show, of the report's */
	int64_t breakdowns_left_out, rows_left_out;
};

/* Whether acting on the finding would already bring what the what-if promises, or much of it. */
bool agenda_repeats(const WhatIf *, const Finding *);

/* `what_ifs` and `breakdowns` are the most to show. The result is allocated in the view's arena. */
struct agenda agenda_make(const struct view *, size_t what_ifs, size_t breakdowns);
