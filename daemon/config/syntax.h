/* Explains mistakes in the YAML syntax. Messages never quote the file's text. */
#pragma once

#include <yaml.h>

#include "daemon/config/loader.h"

/* Explains the parser's error. `yaml` is the file's text, ended by a NUL. */
_Noreturn void syntax_fail(struct loader *, const yaml_parser_t *, const char *yaml);
/* Why a node that is valid YAML cannot be what its author meant, or NULL. It sets the line. */
const char *syntax_misreading(struct loader *, const yaml_event_t *, const char *yaml);
