/* OTLP's JSON encoding. */
#pragma once

#include "common/buf.h"
#include "proto/wire.pb-c.h"

/* Writes records of this program's own making as one request, on one line. */
void otlp_json_write(struct buf *, Record *const *records, size_t count);
