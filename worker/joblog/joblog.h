/*
 * What a job's log shows: its sections, commands and cache results. The log is untrusted, so each
 * of these is capped, and all times lie within the job's.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/arena.h"
#include "proto/model.pb-c.h"
#include "worker/joblog/cache.h"
#include "worker/joblog/layers.h"
#include "worker/joblog/lines.h"
#include "worker/joblog/tools.h"

#define JOBLOG_SECTIONS_MAX 200
#define JOBLOG_COMMANDS_MAX 200
#define JOBLOG_NAMES_MAX 50
#define JOBLOG_RESERVE 20 /* more of both for the runner's own top level */
#define JOBLOG_DEPTH_MAX 16
#define JOBLOG_SPANS_MAX (JOBLOG_SECTIONS_MAX + JOBLOG_RESERVE + JOBLOG_COMMANDS_MAX)

struct joblog_span {
	const char *name;
	const char
	    *title; /* as the log has it: its span's id comes from this, which is never shown */
	struct joblog_span *parent;
	bool is_command;
	const char *command_line; /* "" unless asked for */
	unsigned repeat; /* earlier spans of its kind and title */
	int64_t start, end;
	bool unfinished; /* no marker ended it */
	uint32_t layer_hits, layer_misses;
	size_t first_use, n_uses; /* of the cache */
};

struct joblog {
	struct lines lines;
	struct arena *arena;
	bool keeps_command_lines;
	int64_t now, job_end; /* `now` never steps back */
	bool begun;
	bool ends_unmarked; /* the last section ends with the job */

	struct joblog_span spans[JOBLOG_SPANS_MAX]; /* by their start */
	size_t n_spans, n_commands, n_names;
	uint32_t dropped; /* sections and commands past a cap */
	struct joblog_span *open[JOBLOG_DEPTH_MAX], *command;
	size_t depth;
	enum { JOBLOG_ELSEWHERE, JOBLOG_RESTORING, JOBLOG_SAVING } phase;

	struct cache cache;
	struct layers layers;
	uint32_t layer_hits, layer_misses;
	struct tools tools;
};

/* Everything lives in `arena`, and is bounded. */
struct joblog *joblog_new(struct arena *, const Attempt *, bool keeps_command_lines);
/* Prepares a zeroed joblog for the lines of a runner other than GitLab's. */
void joblog_init(struct joblog *, struct arena *, const Attempt *, const struct lines_events *);
/* For a log whose sections have no end markers: ends the open one now, and opens another. */
void joblog_next_section(struct joblog *, const char *title, const char *name);
/* Looks for image layers and tools' caches in a stripped line. */
void joblog_read_output(struct joblog *, const char *line);
void joblog_feed(struct joblog *, const void *data, size_t size);
void joblog_finish(struct joblog *);
