/* The table of CI systems, and the way from a webhook's body to an event. */
#pragma once

#include "worker/source/source.h"

const struct source *sources_of(System);
/* Reads a body that came to a receiver. It may change `body`. */
struct hook sources_read(struct arena *, const Receiver *, struct buf *body);
/*
 * Reads a saved body, or a recording's {"body": ...}, and finds the receiver that it is for.
 * Without one of its system, the first is used if `any` is set. With an event, `receiver` is NULL
 * if none covers its instance.
 */
struct hook sources_read_saved(
    struct arena *, const Config *, bool any, struct buf *body, const Receiver **receiver);
/* The id of the attempt whose page has this URL, or NULL. */
char *sources_job_of_page(struct arena *, struct url *, System *whose);
/* What a pasted id or URL may mean, on any system. `server` narrows an id down, or is "". */
Pasted *sources_read_pasted(struct arena *, const char *text, const char *server);
