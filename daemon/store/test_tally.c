#include "daemon/store/test_tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "proto/junit.pb-c.h"

/* A level is stored in 16 bits, which span from this time to five days in steps of 0.03%. */
#define LEAST_SECONDS 1e-4F
#define LEVELS_PER_DOUBLING 2048
#define TALLY_BYTES_MAX 128

static float
level_of(float seconds)
{
	return fminf(log2f(1 + seconds / LEAST_SECONDS) * LEVELS_PER_DOUBLING, UINT16_MAX);
}

/* How much joining two clusters would add to the squared error. */
static float
cost_of_joining(const struct test_cluster *pair)
{
	float gap = pair[1].level - pair[0].level;
	float a = (float)pair[0].count, b = (float)pair[1].count;

	return gap * gap * a * b / (a + b);
}

static void
add_cluster(struct test_tally *tally, struct test_cluster added)
{
	struct test_cluster all[TEST_TALLY_CLUSTERS + 1];
	size_t count = tally->n_clusters, at = count, cheapest = 0;

	memcpy(all, tally->clusters, sizeof(tally->clusters));
	for (; at > 0 && all[at - 1].level > added.level; at--)
		all[at] = all[at - 1];
	all[at] = added;
	count++;

	float least = INFINITY;

	for (size_t i = 0; i + 1 < count; i++) {
		float cost = cost_of_joining(all + i);

		if (cost < least) {
			least = cost;
			cheapest = i;
		}
	}
	/* Times that differ by less than a level are one cluster even while there is room. */
	if (count > TEST_TALLY_CLUSTERS ||
	    (count > 1 && all[cheapest + 1].level - all[cheapest].level < 1)) {
		struct test_cluster *pair = all + cheapest;

		pair->count += pair[1].count;
		pair->level +=
		    (pair[1].level - pair->level) * (float)pair[1].count / (float)pair->count;
		count--;
		memmove(pair + 1, pair + 2, (count - cheapest - 1) * sizeof(*pair));
	}
	memcpy(tally->clusters, all, count * sizeof(*all));
	tally->n_clusters = (uint8_t)count;
}

void
test_tally_add(struct test_tally *tally, const struct test_result *result)
{
	tally->id = result->id;
	tally->runs += result->outcome != TEST_OUTCOME__TEST_SKIPPED;
	tally->skipped += result->outcome == TEST_OUTCOME__TEST_SKIPPED;
	tally->flakes += result->outcome == TEST_OUTCOME__TEST_FLAKY;
	tally->failures += test_result_failed(result);
	if (result->outcome == TEST_OUTCOME__TEST_PASSED && result->seconds >= 0)
		add_cluster(tally, (struct test_cluster){level_of(result->seconds), 1});
}

void
test_tally_merge(struct test_tally *into, const struct test_tally *other)
{
	into->id = other->id;
	into->runs += other->runs;
	into->failures += other->failures;
	into->skipped += other->skipped;
	into->flakes += other->flakes;
	for (size_t i = 0; i < other->n_clusters; i++)
		add_cluster(into, other->clusters[i]);
}

static double
seconds_at_rank(const struct test_tally *tally, uint64_t rank)
{
	const struct test_cluster *cluster = tally->clusters;

	for (; rank >= cluster->count; cluster++)
		rank -= cluster->count;
	return (exp2((double)cluster->level / LEVELS_PER_DOUBLING) - 1) * LEAST_SECONDS;
}

double
test_tally_median(const struct test_tally *tally)
{
	uint64_t count = 0;

	for (size_t i = 0; i < tally->n_clusters; i++)
		count += tally->clusters[i].count;
	if (count == 0)
		return -1;

	double median =
	    (seconds_at_rank(tally, (count - 1) / 2) + seconds_at_rank(tally, count / 2)) / 2;
	/* A level holds three digits. */
	double scale = pow(10, 2 - floor(log10(fmax(median, LEAST_SECONDS))));

	return round(median * scale) / scale;
}

bool
test_result_failed(const struct test_result *result)
{
	return result->outcome == TEST_OUTCOME__TEST_FAILED ||
	    result->outcome == TEST_OUTCOME__TEST_ERROR;
}

/* The lowest byte comes first. */
static uint8_t *
put_fixed(uint8_t *at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*at++ = (uint8_t)(value >> 8 * i);
	return at;
}

/* Seven bits to a byte. The top bit says that more follow. */
static uint8_t *
put_count(uint8_t *at, uint32_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

/* Past the end, these return 0 and leave `at` NULL. */
static uint64_t
take_fixed(struct test_blob *blob, size_t size)
{
	uint64_t value = 0;

	if (blob->left < size) {
		*blob = (struct test_blob){0};
		return 0;
	}
	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)*blob->at++ << 8 * i;
	blob->left -= size;
	return value;
}

static uint32_t
take_count(struct test_blob *blob)
{
	uint32_t value = 0, byte = 0x80;

	for (int shift = 0; shift < 32 && byte >= 0x80; shift += 7) {
		byte = (uint32_t)take_fixed(blob, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

void
test_result_pack(struct buf *out, const struct test_result *result)
{
	uint8_t *at = (uint8_t *)buf_reserve(out, TEST_RESULT_BYTES);
	uint32_t bits;

	memcpy(&bits, &result->seconds, sizeof(bits));
	at = put_fixed(at, result->id, sizeof(result->id));
	at = put_fixed(at, bits, sizeof(bits));
	*at = result->outcome;
	buf_extend(out, TEST_RESULT_BYTES);
}

bool
test_result_unpack(struct test_blob *blob, struct test_result *result)
{
	result->id = take_fixed(blob, sizeof(result->id));

	uint32_t bits = (uint32_t)take_fixed(blob, sizeof(bits));

	memcpy(&result->seconds, &bits, sizeof(bits));
	result->outcome = (uint8_t)take_fixed(blob, 1);
	return blob->at != NULL;
}

void
test_tally_pack(struct buf *out, const struct test_tally *tally)
{
	uint8_t *start = (uint8_t *)buf_reserve(out, TALLY_BYTES_MAX);
	uint8_t *at = put_fixed(start, tally->id, sizeof(tally->id));

	at = put_count(at, tally->runs);
	at = put_count(at, tally->failures);
	at = put_count(at, tally->skipped);
	at = put_count(at, tally->flakes);
	at = put_count(at, tally->n_clusters);
	for (size_t i = 0; i < tally->n_clusters; i++) {
		at = put_fixed(at, (uint16_t)lrintf(tally->clusters[i].level), sizeof(uint16_t));
		at = put_count(at, tally->clusters[i].count);
	}
	buf_extend(out, (size_t)(at - start));
}

bool
test_tally_unpack(struct test_blob *blob, struct test_tally *tally)
{
	tally->id = take_fixed(blob, sizeof(tally->id));
	tally->runs = take_count(blob);
	tally->failures = take_count(blob);
	tally->skipped = take_count(blob);
	tally->flakes = take_count(blob);
	tally->n_clusters = (uint8_t)take_count(blob);
	if (tally->n_clusters > TEST_TALLY_CLUSTERS)
		return false;
	for (size_t i = 0; i < tally->n_clusters; i++) {
		tally->clusters[i].level = (float)take_fixed(blob, sizeof(uint16_t));
		tally->clusters[i].count = take_count(blob);
	}
	return blob->at != NULL;
}

static int
by_id(const void *a, const void *b)
{
	return ORDER(((const struct test_result *)a)->id, ((const struct test_result *)b)->id);
}

void
test_results_sort(struct test_result *results, size_t count)
{
	if (count > 0)
		qsort(results, count, sizeof(*results), by_id);
}
