/* Places receivers in the pipelines of service.pipelines. */
#pragma once

#include "daemon/config/loader.h"

/* Keeps the drafts of those that are in a pipeline, and makes them the configuration's. */
void receivers_choose(struct loader *);

/* Sets what each receiver does with its events. Call it once the exporters are resolved. */
void receivers_connect(struct loader *);
