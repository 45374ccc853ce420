/*
 * Brings the one comment on a merge request up to date. Its id is not stored: every try searches
 * for it first, so a comment whose answer was lost is found and edited.
 */
#pragma once

#include "worker/task/assignment.h"

void commenting_begin(struct assignment *);
