/* Checks the settings of metrics, and puts them in the form that the roles use. */
#pragma once

#include "daemon/config/loader.h"

/* Call it once the exporters are resolved. */
void metrics_resolve(struct loader *);
