/* EVP allocates for each digest, which costs several times what a short hash does. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "worker/trace/ids.h"

#include <inttypes.h>
#include <math.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/arena.h"
#include "common/log.h"
#include "common/model.h"
#include "common/text.h"

#define RANDOM_BYTES 7
#define NEVER (UINT64_C(1) << 56)

ids_bytes
ids_hash(struct arena *arena, size_t size, const char *const *texts)
{
	uint8_t sum[SHA256_DIGEST_LENGTH];
	SHA256_CTX digest;
	char text[1023]; /* at most two names and some numbers */
	size_t used = 0;

	for (; *texts != NULL; texts++)
		for (const char *c = *texts; *c != '\0' && used < sizeof(text); c++)
			text[used++] = *c;
	if (!SHA256_Init(&digest) || !SHA256_Update(&digest, text, used) ||
	    !SHA256_Final(sum, &digest))
		log_fatal("SHA-256 failed");
	return (ids_bytes){size, arena_copy(arena, sum, size)};
}

static ids_bytes
big_endian(struct arena *arena, size_t size, int64_t number)
{
	uint8_t *bytes = arena_zero(arena, size, 1);

	for (size_t i = 0; i < sizeof(number); i++)
		bytes[size - 1 - i] = (uint8_t)(number >> (8 * i));
	return (ids_bytes){size, bytes};
}

static ids_bytes
mixed_trace(struct arena *arena, const char *instance, const char *root)
{
	return IDS_HASH(arena, MODEL_TRACE_ID_SIZE, "trace:", instance, ":", root);
}

ids_bytes
ids_trace(struct arena *arena, const Receiver *receiver, const char *instance, const char *root)
{
	return receiver->hashed_ids || model_id_number(root) == 0
	    ? mixed_trace(arena, instance, root)
	    : big_endian(arena, MODEL_TRACE_ID_SIZE, model_id_number(root));
}

static bool
is_same(ids_bytes x, ids_bytes y)
{
	return x.len == y.len && memcmp(x.data, y.data, x.len) == 0;
}

static bool
is_taken(ids_bytes trace, const Namesakes *namesakes)
{
	for (size_t i = 0; i < namesakes->n_others; i++)
		if (is_same(trace, namesakes->others[i]))
			return true;
	return false;
}

/* The first pipeline of a family to stop decides for the rest, whatever comes or expires later. */
ids_bytes
ids_trace_apart(struct arena *arena, const Receiver *receiver, const char *instance,
    const char *root, const Namesakes *namesakes)
{
	ids_bytes usual = ids_trace(arena, receiver, instance, root);
	bool apart = namesakes != NULL &&
	    (namesakes->own.len > 0 ? !is_same(usual, namesakes->own) : is_taken(usual, namesakes));

	return apart ? mixed_trace(arena, instance, root) : usual;
}

ids_bytes
ids_pipeline(struct arena *arena, const char *root, const char *pipeline)
{
	return IDS_HASH(arena, IDS_SPAN_SIZE, "pipeline:", root, ":", pipeline);
}

/* The Collector's githubreceiver takes a span's id from the second eight bytes of a hash. */
static ids_bytes
github_span(ids_bytes hash)
{
	return (ids_bytes){IDS_SPAN_SIZE, hash.data + IDS_SPAN_SIZE};
}

static ids_bytes
round_trace(struct arena *arena, const char *pipeline, size_t round)
{
	return IDS_HASH(arena, MODEL_TRACE_ID_SIZE, arena_printf(arena, "%s%zut", pipeline, round));
}

void
ids_round(struct arena *arena, const char *pipeline, size_t round, Run *run)
{
	const char *name = arena_printf(arena, "%s%zu", pipeline, round);

	run->trace_id = round_trace(arena, pipeline, round);
	run->span_id = github_span(IDS_HASH(arena, MODEL_TRACE_ID_SIZE, name, "s"));
}

/* A namesake is known by the trace of whichever round was reported first. */
static bool
is_any_round_taken(struct arena *arena, const char *pipeline, const Namesakes *namesakes)
{
	if (namesakes == NULL || namesakes->n_others == 0)
		return false;
	for (size_t round = 1; round <= MODEL_ROUNDS_MAX; round++)
		if (is_taken(round_trace(arena, pipeline, round), namesakes))
			return true;
	return false;
}

void
ids_round_apart(struct arena *arena, History *history, const Namesakes *namesakes)
{
	const Pipeline *pipeline = history->pipeline;
	size_t round = history->n_runs;
	bool apart = round == 1
	    ? is_any_round_taken(arena, pipeline->id, namesakes)
	    : !is_same(round_trace(arena, pipeline->id, 1), history->runs[0]->trace_id);

	if (apart)
		history->runs[round - 1]->trace_id = mixed_trace(
		    arena, pipeline->instance, arena_printf(arena, "%s:%zu", pipeline->id, round));
}

ids_bytes
ids_queue(struct arena *arena, const Receiver *receiver, const char *root, const char *job)
{
	return receiver->system == SYSTEM__GITHUB
	    ? github_span(IDS_HASH(arena, MODEL_TRACE_ID_SIZE, job, "-q"))
	    : IDS_HASH(arena, IDS_SPAN_SIZE, root, ":", job, ":queue");
}

ids_bytes
ids_step(struct arena *arena, const Receiver *receiver, const char *root, const char *job,
    const char *name)
{
	return receiver->system == SYSTEM__GITHUB
	    ? github_span(IDS_HASH(arena, MODEL_TRACE_ID_SIZE, job, "-", name, "-s"))
	    : IDS_HASH(arena, IDS_SPAN_SIZE, root, ":", job, ":reported:", name);
}

ids_bytes
ids_job(struct arena *arena, const Receiver *receiver, const char *root, const char *job)
{
	if (receiver->system == SYSTEM__GITHUB)
		return github_span(IDS_HASH(arena, MODEL_TRACE_ID_SIZE, job, "-j"));
	return IDS_HASH(arena, IDS_SPAN_SIZE, root, ":", job,
	    receiver->job_span_export ? ":export" : ":default");
}

ids_bytes
ids_trigger(struct arena *arena, const char *bridge)
{
	int64_t number = model_id_number(bridge);

	return number != 0 ? big_endian(arena, IDS_SPAN_SIZE, number)
			   : IDS_HASH(arena, IDS_SPAN_SIZE, "trigger:", bridge);
}

static bool
read_id(struct arena *arena, const char *digits, size_t size, ids_bytes *id)
{
	*id = (ids_bytes){size, arena_alloc(arena, size)};
	return text_unhex(id->data, digits, size) && strspn(digits, "0") < 2 * size &&
	    digits[2 * size] == '-';
}

bool
ids_traceparent(
    struct arena *arena, const char *text, ids_bytes *trace, ids_bytes *span, bool *sampled)
{
	uint8_t version, flags;

	if (strspn(text, "0123456789abcdef-") < 55 || !text_unhex(&version, text, 1) ||
	    version == 0xff || text[2] != '-' || !text_unhex(&flags, text + 53, 1))
		return false;
	*sampled = flags & 1;
	/* A later version may append fields. */
	return (text[55] == '\0' || (version > 0 && text[55] == '-')) &&
	    read_id(arena, text + 3, MODEL_TRACE_ID_SIZE, trace) &&
	    read_id(arena, text + 36, IDS_SPAN_SIZE, span);
}

uint64_t
ids_randomness(const char *instance, const char *root)
{
	struct arena arena = {0};
	ids_bytes hash = IDS_HASH(&arena, RANDOM_BYTES, "sample:", instance, ":", root);
	uint64_t value = 0;

	for (size_t i = 0; i < RANDOM_BYTES; i++)
		value = value << 8 | hash.data[i];
	arena_free(&arena);
	return value;
}

uint64_t
ids_threshold(double percentage)
{
	if (percentage <= 0)
		return NEVER;
	/* Four significant hex digits, after the leading f's of a small probability. */
	int digits = LESSER(4 + (int)(-log2(percentage / 100) / 4), 14);
	uint64_t scale = UINT64_C(1) << (4 * digits);
	uint64_t kept = (uint64_t)llround(percentage / 100 * (double)scale);

	return (scale - GREATER(kept, 1)) << (56 - 4 * digits);
}

char *
ids_trace_state(struct arena *arena, uint64_t randomness, uint64_t threshold)
{
	char *state =
	    arena_printf(arena, "ot=rv:%014" PRIx64 ";th:%014" PRIx64, randomness, threshold);

	for (size_t n = strlen(state); state[n - 1] == '0' && state[n - 2] != ':'; n--)
		state[n - 1] = '\0';
	return state;
}
