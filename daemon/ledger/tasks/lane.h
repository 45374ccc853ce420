/*
 * Each token has its own lane, as does work that needs no token, so a stall in one lane does not
 * block another. Comments are sent one at a time: two tasks for one merge request might otherwise
 * each create one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/chan.h"
#include "common/model.h"
#include "common/wire.h"
#include "daemon/ledger/tasks/delayed_owners.h"
#include "proto/config.pb-c.h"
#include "proto/tasks.pb-c.h"

#define LANE_WIDTH WIRE_QUERIES_MAX
#define LANE_ERROR_MAX 1024

/* Times are steady milliseconds, but for the error's. */
struct lane {
	const Receiver *receiver; /* NULL for the spans of pushed steps and of tests */
	bool comments;
	int64_t out[LANE_WIDTH]; /* task ids, or 0 */
	bool is_backfills[LANE_WIDTH];
	int64_t stalls, paused_until;
	int64_t failures; /* in a row, of tasks that will be tried again */
	struct delayed_owners delayed;

	/* The latest, until a success shows that it is over. */
	struct lane_error {
		char text[LANE_ERROR_MAX];
		int64_t at; /* Unix milliseconds, or 0 */
		Task__Kind kind;
		char project_id[MODEL_ID_MAX + 1]; /* "" if any success ends it */
	} error;

	/* The rate limit for which the fetcher last said that it waits. */
	struct {
		int64_t until, heard_at;
		bool by_server;
	} limit;
};

extern struct lane *lanes;
extern size_t n_lanes;

void lane_setup(void);
/* The receiver must have such a lane. */
struct lane *lane_of(const Receiver *, bool comments);
/* The place in `out` of a task that the parser has, and its lane; or NULL. */
int64_t *lane_slot_of(int64_t id, struct lane **);
bool lane_is_out(int64_t id);

void lane_note_error(struct lane *, const Task *, const char *reason);
/* An error that is about no task in particular. */
void lane_note_stall(struct lane *, const char *reason);
void lane_note_success(struct lane *, const Task *);
/* Handles a Throttle from the parser. */
bool lane_on_throttle(struct chan *, void *message);
