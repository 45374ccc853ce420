/*
 * The clock for expiry and schedules. The system's clock can jump, so the ledger also counts the
 * time that passes while it runs. When the two are more than two hours apart, the counted time is
 * used until a CI system's event shows that the clock is right. So after a long stop nothing
 * expires before the first new event. All times are Unix milliseconds.
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

/* For judging age, and for schedules and cursors. */
int64_t clock_now(void);
/* For noting when something arrived: the later of the two times, so that it never expires early. */
int64_t clock_stamp(void);

/*
 * These write to the database. clock_confirm() takes the time of an event that has just been
 * received.
 */
void clock_confirm(int64_t time);
void clock_load(void);
/* Call it at least once an hour. */
void clock_save(void);

/* clock_now() for a process that only reads the database. */
int64_t clock_read(sqlite3 *);
