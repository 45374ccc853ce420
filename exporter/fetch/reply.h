/* What the reply to a request means. Nothing here changes the request, or reads the body. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buf.h"
#include "exporter/fetch/request.h"
#include "proto/tasks.pb-c.h"

/* 0 if none has come. */
long reply_status(const struct request *);
/* In seconds, or 0. */
int64_t reply_retry_after(const struct request *);
bool reply_is_throttled(const struct request *);
/* Whether it is a 403 whose body the parser should read. */
bool reply_is_refusal(const struct request *);
size_t reply_size_max(const struct request *);
/* Where the request may be redirected, or NULL. */
const char *reply_redirect(const struct request *);
/* What becomes of the task. Appends the reason, in words for the operator. */
Done__Code reply_judge(struct buf *reason, const struct request *, CURLcode result);
