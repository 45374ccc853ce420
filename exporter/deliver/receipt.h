/*
 * What a destination's answer means for a notice. Its URL is a secret, which a reply or libcurl's
 * error text may quote, so messages are built only from the status or the error code.
 */
#pragma once

#include "exporter/deliver/answer.h"

void receipt_from_http(struct answer *, long status, int64_t retry_after_s);
void receipt_from_failure(struct answer *, CURLcode, long os_error);
