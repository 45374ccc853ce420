#include "common/model.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

const char *
model_result_name(Result result)
{
	static const char *const names[MODEL_RESULTS] = {
	    "unknown", "success", "failure", "error", "timeout", "cancellation", "skip", "blocked"};

	return names[(unsigned)result < COUNT(names) ? result : RESULT__NONE];
}

bool
model_result_failed(Result result)
{
	return result == RESULT__FAILURE || result == RESULT__ERROR || result == RESULT__TIMEOUT;
}

Result
model_result_of(State state)
{
	static const Result results[] = {[STATE__MANUAL] = RESULT__BLOCKED,
	    [STATE__SUCCEEDED] = RESULT__SUCCESS,
	    [STATE__FAILED] = RESULT__FAILURE,
	    [STATE__CANCELED] = RESULT__CANCELLATION,
	    [STATE__SKIPPED] = RESULT__SKIP};

	return (unsigned)state < COUNT(results) ? results[state] : RESULT__NONE;
}

int64_t
model_began(const Attempt *attempt)
{
	return attempt->started != 0 ? attempt->started : attempt->finished;
}

int64_t
model_enqueued(const Attempt *attempt)
{
	return model_began(attempt) - (attempt->started != 0 ? GREATER(attempt->queued, 0) : 0);
}

bool
model_is_scope(const char *text)
{
	size_t length =
	    strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-/");

	return text[length] == '\0' && length <= MODEL_NAME_MAX && strspn(text, "./") < length;
}
