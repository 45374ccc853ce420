/*
 * Sends questions to the analysts, over a few channels to each with one question open on a channel.
 */
#pragma once

#include "common/arena.h"

/* With the answer, which lives until this returns; or with NULL and the reason. */
typedef void asking_done(void *context, const void *answer, const char *why);

void asking_setup(void);

/* `request` must last until `done`, which is called at once if too many questions wait. */
void asking_put(uint32_t type, const void *request, const ProtobufCMessageDescriptor *answer,
    asking_done *done, void *context);
