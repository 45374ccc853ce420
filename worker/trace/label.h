/* The configured patterns: which events pass, and how they are labelled in history and metrics. */
#pragma once

#include <stdbool.h>

#include "common/base.h"
#include "proto/config.pb-c.h"
#include "proto/model.pb-c.h"

/* The key of the filter that excludes this event, or NULL. */
const char *label_excluded_by(const Config *, const Event *);

bool label_passes_project(const Config *, const Project *);
const char *label_branch(const Config *, const Pipeline *);
const char *label_runner_class(const Config *, const Runner *);
