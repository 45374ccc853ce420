/* What any listener's keys must satisfy. `section` is their parent: "exporters.prometheus". */
#pragma once

#include "daemon/config/loader.h"

void listening_check_tls(struct loader *, Listener *, const char *section);

/*
 * Gives a role a listener of its own, after the receivers have theirs. The master then binds it,
 * and the signer lends its key to that role alone. `path` is what it serves.
 */
void listening_assign(
    struct loader *, Listener *, enum role, const char *section, const char *path);

/* Whether the text is host:port, with a host on loopback. */
bool listening_is_local(const char *endpoint);
