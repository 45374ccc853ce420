/*
 * OpenTelemetry's OTEL_* variables and GitLab's GITLAB_TRACING, which fill what the file leaves
 * unset. As OpenTelemetry specifies, a bad value gets a warning and is ignored; a bad endpoint or
 * an unreadable file is an error, since going on would send data to the wrong place.
 */
#pragma once

#include "daemon/config/loader.h"

void environment_apply(struct loader *);
