#include "worker/buildkite/bkjob.h"

#include <inttypes.h>
#include <string.h>

#include "common/lineage.h"
#include "common/model.h"
#include "common/text.h"
#include "worker/joblog/command.h"

#define TAGS_MAX 32
#define LABEL_MAX 160 /* with LEG_MAX, it leaves room in a name for the shard */
#define LEG_MAX 64
#define AGENT_LOST (-1) /* an exit status */

char *
bkjob_id(struct arena *arena, const cJSON *object, const char *name)
{
	const char *id = json_raw(object, name);

	return model_is_id(id) ? arena_strdup(arena, id) : json_id(arena, object, name);
}

/*
 * A command may hold secrets. A step with neither label nor key is named by a digest of its
 * command. A step whose label repeats the command is named by its program and that digest.
 */
static char *
label_of(struct arena *arena, const cJSON *job)
{
	static const char *const keys[] = {"name", "label", "step_key"};
	const char *command = json_raw(job, "command");
	char program[COMMAND_NAME_SIZE] = "step";

	for (size_t i = 0; i < COUNT(keys); i++) {
		const char *label = json_raw(job, keys[i]);

		if (label[0] == '\0')
			continue;
		if (model_same(label, command) && strpbrk(label, " \t\n") != NULL) {
			command_name(program, command);
			if (!model_same(program, label))
				break;
		}
		return json_text(arena, job, keys[i], LABEL_MAX);
	}
	return arena_printf(arena, "%s %06" PRIx32, program, text_digest(command) >> 8);
}

/* The values of a matrix job, unless its label shows them all; else "". */
static const char *
leg_of(struct arena *arena, const cJSON *matrix, const char *label)
{
	const char *leg = "";
	bool shown = true;

	for (const cJSON *value = cJSON_IsObject(matrix) ? matrix->child : matrix;
	     value != NULL && cJSON_IsString(value) && strlen(leg) < LEG_MAX;
	     value = value == matrix ? NULL : value->next) {
		shown &= strstr(label, value->valuestring) != NULL;
		leg = arena_printf(
		    arena, "%s%s%s", leg, leg[0] != '\0' ? ", " : "", value->valuestring);
	}
	return shown ? "" : text_clean(arena, leg, strlen(leg), LEG_MAX);
}

/* Parallel and matrix jobs share a label, but each has a history of its own. */
static char *
name_of(struct arena *arena, const cJSON *job)
{
	char *name = label_of(arena, job);
	const char *leg = leg_of(arena, json_get(job, "matrix"), name), *slash = strrchr(name, '/');
	int64_t total = json_whole(job, "parallel_group_total");

	if (total > 1 && total <= INT32_MAX &&
	    (slash == NULL || model_id_number(slash + 1) != total))
		name = arena_printf(arena, "%s %" PRId64 "/%" PRId64, name,
		    LESSER(json_whole(job, "parallel_group_index") + 1, total), total);
	return leg[0] != '\0' ? arena_printf(arena, "%s (%s)", name, leg) : name;
}

static State
state_of(const cJSON *job)
{
	static const struct {
		const char *name;
		State state;
	} states[] = {
	    {"pending", STATE__IDLE},
	    {"waiting", STATE__IDLE},
	    {"blocked", STATE__IDLE},
	    {"limiting", STATE__IDLE},
	    {"limited", STATE__IDLE},
	    {"platform_limiting", STATE__IDLE},
	    {"platform_limited", STATE__IDLE},
	    {"scheduled", STATE__ACTIVE},
	    {"reserved", STATE__ACTIVE},
	    {"assigned", STATE__ACTIVE},
	    {"accepted", STATE__ACTIVE},
	    {"running", STATE__ACTIVE},
	    {"canceling", STATE__ACTIVE},
	    {"timing_out", STATE__ACTIVE},
	    {"passed", STATE__SUCCEEDED},
	    {"failed", STATE__FAILED},
	    {"timed_out", STATE__FAILED},
	    {"expired", STATE__FAILED},
	    {"canceled", STATE__CANCELED},
	    {"skipped", STATE__SKIPPED},
	    {"broken", STATE__SKIPPED}, /* its condition did not hold */
	    {"waiting_failed", STATE__SKIPPED},
	    {"blocked_failed", STATE__SKIPPED},
	    {"unblocked_failed", STATE__SKIPPED},
	};
	const char *name = json_raw(job, "state");
	const cJSON *status = json_get(job, "exit_status");

	if (model_same(name, "finished"))
		return cJSON_IsNumber(status) && status->valueint != 0 ? STATE__FAILED
								       : STATE__SUCCEEDED;
	for (size_t i = 0; i < COUNT(states); i++)
		if (model_same(states[i].name, name))
			return states[i].state;
	return STATE__UNKNOWN;
}

static void
explain_failure(Attempt *attempt, const cJSON *job)
{
	static const struct {
		const char *key;
		char *value;
		Result result;
	} causes[] = {
	    {"state", "timed_out", RESULT__TIMEOUT},
	    {"state", "expired", RESULT__ERROR},
	    {"signal_reason", "agent_stop", RESULT__ERROR},
	    {"signal_reason", "agent_refused", RESULT__ERROR},
	    {"signal_reason", "agent_incompatible", RESULT__ERROR},
	    {"signal_reason", "signature_rejected", RESULT__ERROR},
	    {"signal_reason", "process_run_error", RESULT__ERROR},
	    {"signal_reason", "stack_error", RESULT__ERROR},
	};
	const cJSON *status = json_get(job, "exit_status");
	bool lost = cJSON_IsNumber(status) && status->valueint == AGENT_LOST;

	for (size_t i = 0; i < COUNT(causes); i++)
		if (model_same(json_raw(job, causes[i].key), causes[i].value)) {
			attempt->failure_reason = causes[i].value;
			attempt->result = causes[i].result;
			return;
		}
	attempt->result = lost ? RESULT__ERROR : RESULT__FAILURE;
	attempt->failure_reason = lost ? "agent_lost"
	    : attempt->trigger	       ? "triggered_build_failure"
				       : "script_failure";
}

/* Takes the tags that are new, and the first queue that is named in full. */
static void
read_tags(struct arena *arena, Runner *runner, const cJSON *tags)
{
	const cJSON *tag;

	cJSON_ArrayForEach(tag, tags) {
		if (!cJSON_IsString(tag))
			continue;
		char *text = text_lower(
		    text_clean(arena, tag->valuestring, strlen(tag->valuestring), MODEL_NAME_MAX));
		const char *queue = text_after(text, "queue=");
		bool wanted = runner->n_tags < TAGS_MAX && strchr(text, '*') == NULL;

		if (queue != NULL && runner->type[0] == '\0' && strchr(queue, '*') == NULL)
			runner->type = (char *)queue;
		for (size_t i = 0; wanted && i < runner->n_tags; i++)
			wanted = !model_same(runner->tags[i], text);
		if (wanted)
			ARENA_PUSH(arena, runner->tags, runner->n_tags, text);
	}
}

/* A job that has no agent yet still has a queue. */
static Runner *
read_runner(struct arena *arena, const cJSON *job)
{
	const cJSON *agent = json_object(job, "agent");
	Runner *runner = arena_message(arena, &runner__descriptor);

	runner->id = bkjob_id(arena, agent, "id");
	runner->description = json_text(arena, agent, "name", MODEL_NAME_MAX);
	read_tags(arena, runner, json_array(job, "agent_query_rules"));
	read_tags(arena, runner, json_array(agent, "meta_data"));
	if (runner->type[0] == '\0')
		runner->type = "default";
	return runner;
}

/* `scheduled_at` comes before the steps that a job waits for; `runnable_at` comes after them. */
static void
read_times(Attempt *attempt, const cJSON *job)
{
	int64_t runnable = attempt->trigger ? 0 : json_time(job, "runnable_at");

	attempt->created = json_time(job, "created_at");
	attempt->started = json_time(job, "started_at");
	if (model_result_of(attempt->state) != RESULT__NONE && attempt->state != STATE__SKIPPED)
		attempt->finished =
		    GREATER(json_time(job, "finished_at"), json_time(job, "expired_at"));
	if (attempt->finished != 0)
		attempt->finished = GREATER(attempt->finished, attempt->started);
	if (attempt->started == 0 && attempt->state != STATE__IDLE)
		attempt->enqueued = runnable;
	else if (attempt->started != 0 && runnable != 0)
		attempt->queued = GREATER(attempt->started - runnable, 0);
}

/* Older payloads count a job's retries, but have no `retry_source`. */
static uint32_t
repeats_of(const cJSON *job, const char *id)
{
	const char *origin = json_raw(json_object(job, "retry_source"), "job_id");

	if (origin[0] != '\0')
		return lineage_mark(origin);
	return json_whole(job, "retries_count") > 0 ? 0 : lineage_mark(id);
}

Attempt *
bkjob_read(struct arena *arena, const cJSON *job, const Event *build)
{
	const char *type = json_raw(job, "type");
	Attempt *attempt = arena_message(arena, &attempt__descriptor);

	if ((attempt->id = bkjob_id(arena, job, "id"))[0] == '\0' || model_same(type, "waiter"))
		return NULL;
	attempt->source = build->source;
	attempt->name = name_of(arena, job);
	attempt->repeats = repeats_of(job, attempt->id);
	attempt->stage = json_text(arena, job, "group_key", MODEL_NAME_MAX);
	attempt->url = arena_printf(arena, "%s#%s", build->pipeline->url, attempt->id);
	attempt->queued = -1;
	if (model_same(type, "manual") && model_same(json_raw(job, "state"), "blocked") &&
	    build->pipeline->state == STATE__MANUAL) {
		attempt->manual = true;
		attempt->state = STATE__MANUAL;
		attempt->hold = HOLD__BY_MANUAL;
		return attempt;
	}
	/* A block step takes no time: it marks the moment at which a person opened it. */
	if (model_same(type, "manual")) {
		attempt->manual = true;
		attempt->state = STATE__SUCCEEDED;
		attempt->result = RESULT__SUCCESS;
		attempt->finished = json_time(job, "unblocked_at");
		return attempt->finished != 0 ? attempt : NULL;
	}
	attempt->trigger = model_same(type, "trigger");
	attempt->state = state_of(job);
	attempt->result = model_result_of(attempt->state);
	attempt->allow_failure = json_flag(job, "soft_failed");
	if (model_same(json_raw(job, "state"), "limited")) /* by its concurrency group */
		attempt->hold = HOLD__BY_RESOURCE;
	read_times(attempt, job);
	if (attempt->state == STATE__FAILED)
		explain_failure(attempt, job);
	if (!attempt->trigger)
		attempt->runner = read_runner(arena, job);
	return attempt;
}
