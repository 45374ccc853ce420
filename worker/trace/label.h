/* The configured patterns: which events pass, and how they are labelled in history and metrics. */
#pragma once

#include <stdbool.h>

#include "common/base.h"
#include "proto/config.pb-c.h"
#include "proto/model.pb-c.h"

/* The key of the filter that excludes this event, or NULL. */
const char *label_excluded_by(const Receiver *, const Event *);

bool label_passes_project(const Receiver *, const char *path);
const char *label_branch(const Receiver *, const Pipeline *);
const char *label_runner_class(const Receiver *, const Runner *);

/* The source's origin, with the rules for bots and merge queues that hold for every system. */
RunOrigin label_origin(const Pipeline *);
