/* Reads a configuration: the YAML document, then the checks that span several keys. */
#pragma once

#include "daemon/config/loader.h"

/* Fills loader->config, or returns false with the reason last in loader->messages. */
bool document_load(struct loader *, const char *yaml, size_t size);
