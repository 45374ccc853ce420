#include "common/model.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"

#define ARRIVAL_LAG_MAX (10 * NS_PER_S)
#define DIGITS_MAX 18 /* so that no sum overflows */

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
	if (attempt->started != 0)
		return attempt->started - GREATER(attempt->queued, 0);
	return attempt->enqueued != 0 ? LESSER(attempt->enqueued, attempt->finished)
				      : attempt->finished;
}

void
model_gate(Attempt *attempt)
{
	attempt->gated = true;
	attempt->queued = -1;
	attempt->enqueued = 0;
	if (attempt->started == 0 && model_result_of(attempt->state) == RESULT__NONE)
		attempt->state = STATE__MANUAL;
}

/* The "queued" event may arrive just after the start. One that is much later is a redelivery. */
int64_t
model_queued_since(const Attempt *attempt, int64_t arrived)
{
	if (arrived == 0 || arrived > attempt->started + ARRIVAL_LAG_MAX)
		return -1;
	return GREATER(attempt->started - GREATER(arrived, attempt->created), 0);
}

bool
model_is_scope(const char *text)
{
	size_t length =
	    strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-/");

	return text[length] == '\0' && length <= MODEL_NAME_MAX && strspn(text, "./") < length;
}

bool
model_is_id(const char *text)
{
	if (model_id_number(text) != 0)
		return true;

	size_t length =
	    strspn(text, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-");

	return length > 0 && length <= MODEL_ID_MAX && text[length] == '\0';
}

int64_t
model_id_number(const char *id)
{
	int64_t number = 0;

	for (const char *digit = id; *digit != '\0'; digit++) {
		if (*digit < '0' || *digit > '9' || id[0] == '0' || digit - id == DIGITS_MAX)
			return 0;
		number = 10 * number + (*digit - '0');
	}
	return number;
}

int
model_id_order(const char *a, const char *b)
{
	size_t length_a = strlen(a), length_b = strlen(b);

	return length_a != length_b ? ORDER(length_a, length_b) : strcmp(a, b);
}

bool
model_same(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

bool
model_among(char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (model_same(names[i], name))
			return true;
	return false;
}

enum model_progress
model_progress(const Attempt *attempt)
{
	if (attempt->finished != 0)
		return MODEL_ENDED;
	if (attempt->state == STATE__SKIPPED || attempt->state == STATE__MANUAL)
		return MODEL_HELD;
	if (model_result_of(attempt->state) != RESULT__NONE)
		return MODEL_ENDED;
	return attempt->started != 0	    ? MODEL_RUNNING
	    : attempt->hold != HOLD__UNHELD ? MODEL_HELD
	    : attempt->enqueued != 0	    ? MODEL_QUEUED
					    : MODEL_CREATED;
}

const char *
model_hold_name(Hold hold)
{
	static const char *const names[] = {"", "resource", "delay", "approval", "manual"};

	return (unsigned)hold < COUNT(names) ? names[hold] : "";
}

char *
model_parent_of(const Pipeline *pipeline)
{
	return pipeline->upstream != NULL && pipeline->upstream->is_parent
	    ? pipeline->upstream->pipeline_id
	    : "";
}

char *
model_trigger_of(const Pipeline *pipeline)
{
	const Upstream *upstream = pipeline->upstream;

	if (upstream == NULL || !upstream->is_parent)
		return "";
	return upstream->trigger_id[0] != '\0' ? upstream->trigger_id : upstream->job_id;
}

char *
model_title(struct arena *arena, const Pipeline *pipeline)
{
	const char *message = pipeline->people != NULL ? pipeline->people->commit_message : "";

	return text_clean(arena, message, strcspn(message, "\r\n"), MODEL_NAME_MAX);
}

bool
model_step_is_setup(const char *name)
{
	static const char *const beginnings[] = {"Set up job", "Set up runner",
	    "Initialize containers", "Stop containers", "Complete job", "Complete runner",
	    "Run actions/checkout@", "Post Run actions/checkout@", "Checkout", "Check out ",
	    "Post Checkout", "resolve_secrets", "prepare_executor", "prepare_script",
	    "get_sources"};

	for (size_t i = 0; i < COUNT(beginnings); i++)
		if (strncasecmp(name, beginnings[i], strlen(beginnings[i])) == 0)
			return true;
	return false;
}
