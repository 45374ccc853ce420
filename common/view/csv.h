/* CSV cells (RFC 4180) that a spreadsheet will not misread as formulas or dates. */
#pragma once

#include <stdbool.h>

#include "common/buf.h"

#define CSV_BEGIN "\xef\xbb\xbf" /* without it, Excel reads a legacy code page */

struct csv_cell {
	const char *name;
	const char *text; /* NULL for a number */
	double number;
	bool absent; /* the table has no such column; the first is never absent */
};

void csv_text(struct buf *, const char *text);
/* Nothing, for a number that is not finite. */
void csv_number(struct buf *, double);
/* One line: the cells' values, or as the heading their names. */
void csv_line(struct buf *, const struct csv_cell *, size_t count, bool heading);
