#include "worker/web/login.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>

#include "common/log.h"
#include "common/role.h"
#include "worker/http/secret.h"
#include "worker/http/server.h"
#include "worker/web/bcrypt.h"
#include "worker/web/reply.h"

#define BASIC "Basic "
#define ENCODED_MAX 1024
#define FREE_MISSES 3
#define DELAY_FIRST_MS INT64_C(500)
#define DOUBLINGS_MAX 5
#define PARDON_MS 600000 /* after a source's last wrong password */
#define DOUBT_MS 60000
#define SOURCES_MAX 1024
#define WAITING_MAX 64
#define WAITING_PER_SOURCE 8

struct user {
	const Pair *entry;
	bool remembered;
	uint8_t digest[SHA256_DIGEST_LENGTH];
	/* Guesses by slowed sources that were compared with the digest, and since when. */
	int doubts;
	int64_t doubted_at;
};

struct source {
	struct network network;
	int misses;
	int64_t missed_at;
};

struct attempt {
	TAILQ_ENTRY(attempt) entry;
	struct conn *conn;
	struct network network;
	struct user *user; /* NULL for an unknown name */
	char text[ENCODED_MAX], *password;
	uint8_t digest[SHA256_DIGEST_LENGTH];
};

static TAILQ_HEAD(, attempt) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct source sources[SOURCES_MAX];
static struct user *users;
static struct event *timer;
static int64_t rested_at;
static void (*admit)(struct conn *);

/* An IPv6 host has a whole /64 to choose from. */
static struct network
network_behind(const struct conn *conn)
{
	struct network network = conn->address;

	if (!network_is_v4(&network))
		memset(network.bytes + 8, 0, 8);
	return network;
}

static bool
is_same(const struct network *a, const struct network *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

static struct source *
find_source(const struct network *network)
{
	int64_t now = base_steady_ms();

	for (struct source *source = sources; source < sources + SOURCES_MAX; source++)
		if (source->misses > 0 && is_same(&source->network, network) &&
		    now - source->missed_at < PARDON_MS)
			return source;
	return NULL;
}

static void
note_miss(const struct network *network)
{
	struct source *source = find_source(network);

	if (source == NULL) {
		source = sources;
		for (size_t i = 1; i < SOURCES_MAX; i++)
			if (sources[i].missed_at < source->missed_at)
				source = &sources[i];
		*source = (struct source){*network};
	}
	source->misses = LESSER(source->misses + 1, FREE_MISSES + DOUBLINGS_MAX);
	source->missed_at = base_steady_ms();
}

/* When that source's next password may be checked. */
static int64_t
due_at(const struct network *network)
{
	const struct source *source = find_source(network);

	if (source == NULL || source->misses < FREE_MISSES)
		return 0;
	return source->missed_at + (DELAY_FIRST_MS << (source->misses - FREE_MISSES));
}

static bool
read_credentials(struct attempt *attempt)
{
	const char *given = request_header(&attempt->conn->request, "Authorization");
	struct buf salted = {0};

	if (given == NULL || strncasecmp(given, BASIC, strlen(BASIC)) != 0)
		return false;
	given += strlen(BASIC);
	if (strlen(given) > ENCODED_MAX ||
	    EVP_DecodeBlock((uint8_t *)attempt->text, (const uint8_t *)given, (int)strlen(given)) <
		0 ||
	    (attempt->password = strchr(attempt->text, ':')) == NULL)
		return false;
	*attempt->password++ = '\0';
	for (size_t i = 0; i < role_config->n_web_users; i++)
		if (strcmp(users[i].entry->key, attempt->text) == 0)
			attempt->user = &users[i];
	buf_puts(&salted, (attempt->user != NULL ? attempt->user : users)->entry->value);
	buf_puts(&salted, attempt->password);
	SHA256((const uint8_t *)salted.data, salted.length, attempt->digest);
	explicit_bzero(salted.data, salted.length);
	buf_free(&salted);
	return true;
}

static bool
is_remembered(const struct attempt *attempt)
{
	return attempt->user != NULL && attempt->user->remembered &&
	    CRYPTO_memcmp(attempt->user->digest, attempt->digest, sizeof(attempt->digest)) == 0;
}

/*
 * People who share a guesser's address should not wait with it. But a quick success also lets a
 * guess be tested quickly, so each name allows only a few quick failures.
 */
static bool
passes_at_once(const struct attempt *attempt, bool suspect)
{
	struct user *user = attempt->user;

	if (user == NULL || !suspect)
		return is_remembered(attempt);
	if (base_steady_ms() - user->doubted_at > DOUBT_MS) {
		user->doubts = 0;
		user->doubted_at = base_steady_ms();
	}
	if (user->doubts == FREE_MISSES)
		return false;
	user->doubts += !is_remembered(attempt);
	return is_remembered(attempt);
}

static void
conclude(struct attempt *attempt, int status)
{
	struct conn *conn = attempt->conn;

	explicit_bzero(attempt, sizeof(*attempt));
	free(attempt);
	if (status == 200) {
		server_trust(conn);
		admit(conn);
	} else {
		reply_error(conn, status,
		    status == 401
			? "These pages need a name and a password."
			: "Too many passwords are waiting to be checked. Try again soon.");
	}
}

/* An unknown name costs as much as a known one. */
static bool
verify(struct attempt *attempt)
{
	struct user *user = attempt->user;

	if (is_remembered(attempt))
		return true;
	if (!bcrypt_matches(attempt->password, (user != NULL ? user : users)->entry->value) ||
	    user == NULL) {
		note_miss(&attempt->network);
		log_limited(LOG_LEVEL_INFO, "%s: refused, for a wrong name or password",
		    attempt->conn->peer);
		return false;
	}
	memcpy(user->digest, attempt->digest, sizeof(user->digest));
	return user->remembered = true;
}

/* One check, and then an equally long pause, in which the loop serves users who have logged in. */
static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	struct attempt *first = NULL, *attempt;
	int64_t now = base_steady_ms(), soonest = INT64_MAX;

	TAILQ_FOREACH(attempt, &waiting, entry) {
		int64_t due = due_at(&attempt->network);

		if (due < soonest) {
			first = attempt;
			soonest = due;
		}
	}
	if (first == NULL)
		return;
	if ((soonest = GREATER(soonest, rested_at)) > now) {
		base_arm(timer, soonest - now);
		return;
	}
	TAILQ_REMOVE(&waiting, first, entry);

	bool right = verify(first);

	rested_at = 2 * base_steady_ms() - now;
	base_arm(timer, 0);
	conclude(first, right ? 200 : 401);
}

void
login_check(struct conn *conn)
{
	if (!role_config->web_asks_password) {
		admit(conn);
		return;
	}
	struct attempt *attempt = base_calloc(1, sizeof(*attempt)), *other;
	int all = 0, own = 0;

	attempt->conn = conn;
	attempt->network = network_behind(conn);
	TAILQ_FOREACH(other, &waiting, entry) {
		all++;
		own += is_same(&other->network, &attempt->network);
	}
	if (role_config->n_web_users == 0 || !read_credentials(attempt)) {
		conclude(attempt, 401);
	} else if (passes_at_once(
		       attempt, own > 0 || all == WAITING_MAX || due_at(&attempt->network) > 0)) {
		conclude(attempt, 200);
	} else if (own == WAITING_PER_SOURCE || all == WAITING_MAX) {
		conclude(attempt, 429);
	} else {
		TAILQ_INSERT_TAIL(&waiting, attempt, entry);
		base_arm(timer, 0);
	}
}

void
login_setup(void (*given)(struct conn *))
{
	admit = given;
	secret_setup();
	timer = evtimer_new(role_loop, on_timer, NULL);
	users = base_calloc(role_config->n_web_users + 1, sizeof(*users));
	for (size_t i = 0; i < role_config->n_web_users; i++)
		users[i].entry = role_config->web_users[i];
}
