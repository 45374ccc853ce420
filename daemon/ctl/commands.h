/* pipetracectl's commands. Each gets its own arguments, and returns the exit status. */
#pragma once

#include "daemon/ctl/client.h"

int commands_translate(struct client *, int argc, char *argv[]);
int commands_send(struct client *, int argc, char *argv[]);

/* Shows how the running command is used, and exits. */
_Noreturn void commands_usage(void);
