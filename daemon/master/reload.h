/*
 * The clients that wait for a reload. Each has a channel of its own, which outlasts the ledger that
 * passed it on, and gets the result of the first reload that begins after it asked.
 */
#pragma once

#include "common/chan.h"

void reload_setup(struct event_base *, void (*wanted)(void));

/* Gives the ledger a channel for one client. */
void reload_introduce(struct chan *ledger);

void reload_begun(void);
/* The new configuration was adopted, or else was refused for this reason. */
void reload_decided(const char *failure);
/* Every role is running with the new configuration. */
void reload_settled(void);
/* A role's process did not start with the adopted configuration. */
void reload_fell_short(const char *role, const char *cause);
