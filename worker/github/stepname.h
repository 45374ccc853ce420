/* GitHub names a step that has no name "Run" and its script's first line, arguments and all. */
#pragma once

#include "common/arena.h"

/*
 * "Run curl" for "Run curl -u user:pw …". An action's name or a person's title is
 * returned itself.
 */
char *stepname_cut(struct arena *, char *name);
