/*
 * Decides which connection is evicted. Received bytes pay for a connection's time at FAIR_RATE, and
 * its lag is the time not paid for, so a trickle lags almost as much as silence. Connections that
 * lag by STALLED_US are evicted first. Clients that keep reconnecting never lag that long. So among
 * the rest, a source that has authenticated is spared, and lag is weighted by how many connections
 * the source holds or has recently wasted.
 *
 * Seats are ranked only when a limit is hit, and each ranking frees a share of that limit, so its
 * cost is spread over the bytes or connections that fill that share again.
 */
#include "worker/http/admission.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"

#define US_PER_S INT64_C(1000000)
#define FAIR_RATE 8192 /* bytes a second */
#define PREPAID_MAX_US US_PER_S
#define PREPAID_MAX_AT ((int64_t)MIB) /* a request of this size may pay that far ahead at once */
#define STALLED_US (2 * US_PER_S)
#define LAG_FLOOR_US 10000 /* so that size and crowding still rank connections with no lag */
#define PROVEN_US (3600 * US_PER_S)
#define WASTE_HALF_LIFE_US (10 * US_PER_S)
#define BYTES_SHARE 32
#define SEATS_SHARE 64
#define SLOT_BITS 12

/*
 * What is known of the sources with one hash. Strangers (unauthenticated peers) can neither grow
 * nor flush this table.
 */
struct admission_slot {
	LIST_HEAD(, admission_seat) seats;
	int64_t strangers;
	int64_t wasted,
	    wasted_at; /* connections that were evicted, or closed during an unauthenticated body */
	uint8_t proven[16];
	int64_t proven_until;
};

/* Later ones are evicted first. */
enum standing { KEPT, FRIEND_SENDING, FRIEND_RESTING, OF_PROVEN_SOURCE, STRANGER, STALLED };

struct candidate {
	struct admission_seat *seat;
	enum standing standing;
	double burden;
};

static struct admission_limits limits;
static void (*evict)(void *owner, const char *limit);
static LIST_HEAD(, admission_seat) everyone;
static struct admission_slot slots[1 << SLOT_BITS];
static uint64_t hash_key[4], serials;
static int64_t count;
static size_t unverified_bytes, verified_bytes;

static int64_t
now_us(void)
{
	return base_steady_ms() * 1000;
}

static struct admission_slot *
find_source(uint8_t source[16], const struct network *address)
{
	uint32_t words[4];
	uint64_t hash = 0;

	memcpy(source, address->bytes, 16);
	if (!network_is_v4(address))
		memset(source + 8, 0, 8); /* one site has a whole /64 */
	memcpy(words, source, sizeof(words));
	for (size_t i = 0; i < COUNT(words); i++)
		hash += hash_key[i] * words[i];
	return &slots[hash >> (64 - SLOT_BITS)];
}

static int64_t
recent_waste(struct admission_slot *slot, int64_t now)
{
	int64_t halvings = (now - slot->wasted_at) / WASTE_HALF_LIFE_US;

	slot->wasted >>= LESSER(halvings, 62);
	slot->wasted_at += halvings * WASTE_HALF_LIFE_US;
	return slot->wasted;
}

static void
note_waste(struct admission_slot *slot)
{
	slot->wasted = recent_waste(slot, now_us()) + 1;
}

static enum standing
standing_of(const struct admission_seat *seat, int64_t now)
{
	bool unproven_body = seat->charged > 0 && !seat->verified;

	if (seat->activity == ADMISSION_BEING_SERVED ||
	    (seat->activity == ADMISSION_BEING_ANSWERED && seat->trusted))
		return KEPT;
	if ((!seat->trusted || unproven_body) && now - seat->paid_until >= STALLED_US)
		return STALLED;
	if (seat->trusted)
		return seat->activity == ADMISSION_RESTING ? FRIEND_RESTING : FRIEND_SENDING;
	return now < seat->slot->proven_until &&
		memcmp(seat->slot->proven, seat->source, sizeof(seat->source)) == 0
	    ? OF_PROVEN_SOURCE
	    : STRANGER;
}

static struct candidate
judge(struct admission_seat *seat, int64_t now)
{
	int64_t lag = GREATER(now - seat->paid_until, 0) + LAG_FLOOR_US,
		crowd = GREATER(seat->slot->strangers + recent_waste(seat->slot, now), 1);

	return (struct candidate){seat, standing_of(seat, now), (double)lag * (double)crowd};
}

static int
worst_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->standing != b->standing)
		return ORDER(b->standing, a->standing);
	return a->burden != b->burden ? ORDER(b->burden, a->burden)
				      : ORDER(a->seat->serial, b->seat->serial);
}

/* Evicts the worst, and up to a share of the strangers who rank as it does. Frees `ranking`. */
static bool
shed_seats(struct candidate *ranking, size_t size, const char *limit)
{
	size_t gone = 0;

	qsort(ranking, size, sizeof(*ranking), worst_first);
	for (; gone < size && gone <= size / SEATS_SHARE; gone++) {
		const struct candidate *next = &ranking[gone];

		if (next->standing == KEPT || next->standing != ranking[0].standing ||
		    (gone > 0 && next->standing == FRIEND_SENDING))
			break;
		if (next->seat->charged == 0 && !next->seat->trusted)
			note_waste(next->seat->slot); /* admission_leave() notes one with a body */
		evict(next->seat->owner, limit);
	}
	free(ranking);
	return gone > 0;
}

bool
admission_shed(const char *limit)
{
	struct candidate *ranking = base_calloc((size_t)count + 1, sizeof(*ranking));
	struct admission_seat *seat;
	int64_t now = now_us();
	size_t size = 0;

	LIST_FOREACH(seat, &everyone, among_all)
		ranking[size++] = judge(seat, now);
	return shed_seats(ranking, size, limit);
}

/* Counts a source's seats. With a `ranking`, also fills it. */
static size_t
seats_of(const struct network *address, struct candidate *ranking)
{
	uint8_t source[16];
	struct admission_slot *slot = find_source(source, address);
	struct admission_seat *seat;
	int64_t now = now_us();
	size_t size = 0;

	LIST_FOREACH(seat, &slot->seats, in_slot) {
		if (memcmp(seat->source, source, sizeof(source)) != 0)
			continue;
		if (ranking != NULL)
			ranking[size] = judge(seat, now);
		size++;
	}
	return size;
}

const char *
admission_make(const struct network *address)
{
	static const char per_source[] = "max_connections_per_source", in_all[] = "max_connections";
	size_t same = seats_of(address, NULL);

	if ((int64_t)same >= limits.seats_per_source) {
		struct candidate *ranking = base_calloc(same + 1, sizeof(*ranking));

		return shed_seats(ranking, seats_of(address, ranking), per_source) ? NULL
										   : per_source;
	}
	return count < limits.seats || admission_shed(in_all) ? NULL : in_all;
}

/* Returns false if `asking` itself would be evicted before the rest fits. */
static bool
shed_bodies(const struct admission_seat *asking)
{
	struct candidate *ranking = base_calloc((size_t)count, sizeof(*ranking));
	size_t size = 0, share = limits.unverified_bytes / BYTES_SHARE;
	struct admission_seat *seat;
	int64_t now = now_us();

	LIST_FOREACH(seat, &everyone, among_all) {
		if (seat->charged == 0 || seat->verified ||
		    seat->activity == ADMISSION_BEING_SERVED)
			continue;
		/* Size counts, but less than lag: a large body may be an honest one. */
		ranking[size] = judge(seat, now);
		ranking[size++].burden *= sqrt((double)seat->charged);
	}
	qsort(ranking, size, sizeof(*ranking), worst_first);
	for (size_t i = 0; i < size && unverified_bytes > limits.unverified_bytes - share; i++) {
		bool fits = unverified_bytes <= limits.unverified_bytes;

		seat = ranking[i].seat;
		if (seat == asking ||
		    (fits && (seat->charged > share || ranking[i].standing != ranking[0].standing)))
			break;
		evict(seat->owner, "max_unverified_size");
	}
	free(ranking);
	return unverified_bytes <= limits.unverified_bytes;
}

bool
admission_charge(struct admission_seat *seat, size_t size, bool verified)
{
	*(seat->verified ? &verified_bytes : &unverified_bytes) -= seat->charged;
	*(verified ? &verified_bytes : &unverified_bytes) += size;
	seat->verified = verified;
	seat->charged = size;
	if (size == 0)
		return true;
	if (verified)
		return verified_bytes <= limits.verified_bytes;
	return unverified_bytes <= limits.unverified_bytes ||
	    (size <= limits.unverified_bytes && shed_bodies(seat));
}

void
admission_begin(struct admission_seat *seat)
{
	seat->began = seat->paid_until = now_us();
	seat->received = 0;
}

/* How far a request may pay ahead grows with its age and size, so a small burst buys little. */
void
admission_received(struct admission_seat *seat, size_t size)
{
	seat->received += (int64_t)size;
	int64_t now = now_us(),
		earned = now - seat->began + seat->received * PREPAID_MAX_US / PREPAID_MAX_AT;

	seat->paid_until = LESSER(seat->paid_until + (int64_t)size * US_PER_S / FAIR_RATE,
	    now + LESSER(earned, PREPAID_MAX_US));
}

void
admission_trust(struct admission_seat *seat)
{
	seat->slot->strangers -= !seat->trusted;
	seat->trusted = true;
	memcpy(seat->slot->proven, seat->source, sizeof(seat->source));
	seat->slot->proven_until = now_us() + PROVEN_US;
}

void
admission_enter(struct admission_seat *seat, void *owner, const struct network *address)
{
	*seat = (struct admission_seat){.owner = owner, .serial = serials++};
	seat->slot = find_source(seat->source, address);
	LIST_INSERT_HEAD(&everyone, seat, among_all);
	LIST_INSERT_HEAD(&seat->slot->seats, seat, in_slot);
	seat->slot->strangers++;
	count++;
	admission_begin(seat);
}

void
admission_leave(struct admission_seat *seat)
{
	if (seat->charged > 0 && !seat->verified)
		note_waste(seat->slot);
	admission_charge(seat, 0, false);
	LIST_REMOVE(seat, among_all);
	LIST_REMOVE(seat, in_slot);
	seat->slot->strangers -= !seat->trusted;
	count--;
}

int64_t
admission_count(void)
{
	return count;
}

void
admission_each(void (*visit)(void *owner))
{
	struct admission_seat *seat;

	LIST_FOREACH(seat, &everyone, among_all)
		visit(seat->owner);
}

void
admission_setup(
    const struct admission_limits *given, void (*on_evict)(void *owner, const char *limit))
{
	limits = *given;
	evict = on_evict;
	if (getentropy(hash_key, sizeof(hash_key)) != 0)
		log_fatal("cannot get random bytes: %s", strerror(errno));
}
