/* The configured patterns: which events pass, and how they are labelled in history and metrics. */
#pragma once

#include "common/base.h"
#include "proto/config.pb-c.h"

/* The key of the filter that excludes this event, or NULL. */
const char *label_excluded_by(const Config *, const Event *);

const char *label_branch(const Config *, const Pipeline *);
const char *label_runner_class(const Config *, const Runner *);
