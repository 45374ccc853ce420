/* Makes a finding that belongs to no one project, from what it cost each of them. */
#pragma once

#include "daemon/analyst/causes/finding.h"

struct joined_part {
	const Charges *charges;
	const Example *example; /* may be NULL */
};

/* Makes an example for a search to store in its result. */
Example *joined_example(struct search *, const struct period_pipeline *);
/*
 * Adds a finding with copies of the charges, and names the costliest project and its jobs. There
 * must be at least one part, and one project's parts must be next to each other.
 */
Finding *joined_add_finding(
    struct joint *, uint32_t cause, const char *subject, const struct joined_part *, size_t count);
