/* Goes through one project's history for a report, in pieces that fit in memory, newest first. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"
#include "proto/report.pb-c.h"

/* Set the first three. */
struct scan {
	struct query *query;
	const Inquiry *inquiry;
	int64_t project;
	struct period period; /* the current piece */
	bool begun, is_last;
	int64_t until, overlap; /* of the next piece */
	struct lookup renames;
};

/*
 * Loads the next piece, or frees the scan and returns false. Pieces overlap, but each pipeline and
 * push that passes the filters is `selected` in just one. Critical paths are marked.
 */
bool scan_next(struct scan *);
