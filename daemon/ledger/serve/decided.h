/*
 * What the analyst asks of the ledger: to store what it decided at one check, with the list of
 * findings; and to commit the latest job events before it reads.
 */
#pragma once

#include "common/chan.h"

extern const struct chan_handler decided_handlers[];
