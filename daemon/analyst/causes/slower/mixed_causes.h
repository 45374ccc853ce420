/*
 * A job's duration is the sum of its parts. If those changed for different reasons, the duration
 * measures none of them, and would charge each cause for the others too.
 */
#pragma once

#include "daemon/analyst/causes/slower/shift.h"

/*
 * Takes one job's shifts. If they have several causes, it removes those in the whole duration,
 * subtracts the changed steps from the job's rest, and returns true.
 */
bool mixed_causes_separate(struct shift_list *);
