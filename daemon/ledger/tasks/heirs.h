/* Tasks whose receiver was renamed or lost its token, or that an older format left without one. */
#pragma once

/*
 * Reassigns some of them to another receiver for their instance. Does nothing once all are checked.
 */
void heirs_assign_some(void);
