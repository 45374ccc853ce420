/* The causes that a finding can have. CONTRIBUTING.md shows how to add one. */
#pragma once

/*
 * Each row has a cause's constant, its name in reports, and its title in notices. The analyst links
 * the name to a `struct cause`, such as `hang_cause`, and runs the searches in this order. Findings
 * are stored with the number of their row, so a new row goes last.
 */
#define CAUSES(ROW) \
	ROW(CAUSE_CACHE, cache, "Cache misses") \
	ROW(CAUSE_SLOWER, slower, "Slowdown") \
	ROW(CAUSE_SHAPE, shape, "Longer critical path") \
	ROW(CAUSE_RUNNERS, runners, "Waiting for runners") \
	ROW(CAUSE_HANG, hang, "Hanging jobs") \
	ROW(CAUSE_FLAKY, flaky, "Flaky job") \
	ROW(CAUSE_INFRASTRUCTURE, infrastructure, "Failing infrastructure") \
	ROW(CAUSE_BROKEN, broken, "Broken default branch")

#define CAUSE_AS_CONSTANT(constant, name, title) constant,
enum { CAUSES(CAUSE_AS_CONSTANT) CAUSE_COUNT };

extern const struct cause_words {
	const char *name, *title;
} cause_words[CAUSE_COUNT];
