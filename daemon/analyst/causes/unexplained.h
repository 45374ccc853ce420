/*
 * A large part of the rise in a project's wait, from one window to its latest, that no other
 * finding explains. This reports causes that have no detector.
 */
#pragma once

#include "daemon/analyst/causes/finding.h"

/* Sets the large parts aside, since what explains them may be found only by a join. */
void unexplained_find(struct search *);
/* Must come after every other join. */
void unexplained_join(struct joint *);
