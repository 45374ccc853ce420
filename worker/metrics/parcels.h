/* Hands the metrics to the exporter at each metrics.interval, for the backends that take a push. */
#pragma once

void parcels_setup(void);
/* Sends a last round, and calls `done`. */
void parcels_stop(void (*done)(void));
