/*
 * The ledger's periodic work: recovery from a failed commit, and a step of each kind of clean-up.
 */
#pragma once

/* `reload` rebuilds the state in memory after a rollback. */
void upkeep_setup(void (*reload)(void));
/* These run the next round sooner: after a failed commit, and when there is work for it. */
void upkeep_hurry(void);
void upkeep_soon(void);
