/* Applies service.pipelines, and completes the exporters that it leaves in use. */
#pragma once

#include "daemon/config/loader.h"

void wiring_resolve(struct loader *);
