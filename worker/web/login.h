/*
 * Basic authentication. A correct password is remembered, so it costs one bcrypt. A source that
 * sends wrong ones waits longer and longer for its next check, while others are served.
 */
#pragma once

#include "worker/http/conn.h"

/* Precedes confinement. */
void login_setup(void (*admit)(struct conn *));

/* Now or later, either admits the request or replies to it. */
void login_check(struct conn *);
