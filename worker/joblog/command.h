/* Names a script's command without its arguments, which may hold secrets. */
#pragma once

#define COMMAND_NAME_SIZE 80

/* "npm ci" for "TOKEN=x /usr/bin/npm ci --registry …". */
void command_name(char name[COMMAND_NAME_SIZE], const char *line);
