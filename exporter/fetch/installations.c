#include "exporter/fetch/installations.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/text.h"
#include "exporter/fetch/errand.h"

#define PLACES_MAX 1024 /* beyond that, some are looked up again */
#define PLACE_LIFE_MS 3600000 /* a name may pass to another account */
#define TOKEN_LIFE_MS 3600000
#define TOKEN_LIFE_MIN_MS 1000
#define RENEW_EARLY_MS 300000
#define DELAY_MIN_MS 1000
#define DELAY_MAX_MS 300000
#define FAULT_MAX_MS 10000 /* so that new work soon sees a fixed installation */

/* A refusal that is repeated for a while without asking. Times are steady milliseconds. */
struct fault {
	Done__Code code;
	bool needs_operator;
	char *reason;
	int64_t since, noted_at, until;
};

struct installation {
	int64_t id;
	char *token;
	uint64_t token_serial;
	int64_t renew_at;
	struct budget budget;
	struct fault fault;
	struct installation *next;
};

/* An owner by its name, or a repository by its id. */
struct place {
	char *name;
	bool is_repository;
	struct installation *installation; /* NULL after a fault */
	int64_t asked_at, until, used_at;
	struct fault fault;
};

struct installations {
	struct errand errand;
	struct event *wake;
	struct installation *known;
	uint64_t last_token;
	struct place places[PLACES_MAX];
	size_t n_places;

	/* What the errand is for. */
	struct place *place;
	struct installation *minting;
	bool as_user;
};

static const struct installations_access pending = {ACCESS_PENDING};

static int64_t
delay_of(const struct fault *fault)
{
	return LESSER(GREATER(base_steady_ms() - fault->since, DELAY_MIN_MS), DELAY_MAX_MS);
}

static void PRINTF(4, 5)
    note_fault(struct fault *fault, Done__Code code, bool needs_operator, const char *format, ...)
{
	char reason[512];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	free(fault->reason);
	*fault = (struct fault){code, needs_operator, base_strdup(reason),
	    fault->since != 0 ? fault->since : base_steady_ms(), base_steady_ms()};
	fault->until = base_steady_ms() +
	    (needs_operator ? LESSER(delay_of(fault), FAULT_MAX_MS) : DELAY_MIN_MS / 2);
}

static void
clear_fault(struct fault *fault)
{
	free(fault->reason);
	*fault = (struct fault){0};
}

static struct installations_access
refusal(const struct fault *fault)
{
	return (struct installations_access){ACCESS_REFUSED, .code = fault->code,
	    .reason = fault->reason, .delay = delay_of(fault),
	    .needs_operator = fault->needs_operator};
}

static struct installation *
installation_of(struct installations *all, int64_t id)
{
	struct installation *each = all->known;

	while (each != NULL && each->id != id)
		each = each->next;
	if (each != NULL)
		return each;
	each = base_calloc(1, sizeof(*each));
	*each = (struct installation){id, .budget = {all->errand.receiver}, .next = all->known};
	return all->known = each;
}

static struct place *
find_place(struct installations *all, const char *name, bool is_repository)
{
	for (struct place *each = all->places; each < all->places + all->n_places; each++)
		if (each->is_repository == is_repository && model_same(each->name, name))
			return each;
	return NULL;
}

static struct place *
place_of(struct installations *all, const char *name, bool is_repository)
{
	struct place *place = find_place(all, name, is_repository);

	if (place != NULL)
		return place;
	if (all->n_places < PLACES_MAX)
		place = &all->places[all->n_places++];
	else
		for (struct place *each = all->places; each < all->places + PLACES_MAX; each++)
			if (each != all->place && (place == NULL || each->used_at < place->used_at))
				place = each;
	free(place->name);
	clear_fault(&place->fault);
	*place = (struct place){base_strdup(name), is_repository};
	return place;
}

static void
look_up(struct installations *all, struct place *place, bool as_user)
{
	const char *owners = as_user ? "users" : "orgs";
	char path[MODEL_NAME_MAX + 64];

	all->place = place;
	all->minting = NULL;
	all->as_user = as_user;
	snprintf(path, sizeof(path), "/%s/%s/installation",
	    place->is_repository ? "repositories" : owners, place->name);
	errand_start(&all->errand, path, NULL);
}

/* A token gets only what its work needs, whatever else the App may do. */
static void
mint(struct installations *all, struct place *place)
{
	char path[64];

	all->place = place;
	all->minting = place->installation;
	snprintf(path, sizeof(path), "/app/installations/%" PRId64 "/access_tokens",
	    place->installation->id);
	errand_start(&all->errand, path,
	    all->errand.comments ? "{\"permissions\":{\"pull_requests\":\"write\"}}"
				 : "{\"permissions\":{\"actions\":\"read\"}}");
}

static void
take_token(struct installations *all, const struct errand_outcome *outcome)
{
	struct installation *installation = all->minting;
	int64_t expires = outcome->reading->expires;
	int64_t life =
	    expires > outcome->server_now ? expires - outcome->server_now : TOKEN_LIFE_MS;

	life = LESSER(GREATER(life, TOKEN_LIFE_MIN_MS), TOKEN_LIFE_MS);
	free(installation->token);
	installation->token = base_strdup(outcome->reading->token);
	installation->token_serial = ++all->last_token;
	installation->renew_at = base_steady_ms() + life - LESSER(life / 4, RENEW_EARLY_MS);
	clear_fault(&installation->fault);
}

/* NULL for an answer that says nothing of the installation. */
static const char *
objection_in(const struct installations *all, const struct errand_outcome *outcome)
{
	if (outcome->status == 404)
		return "is not installed";
	if (outcome->status == 403)
		return outcome->reading->suspended ? "is suspended"
						   : "is refused, perhaps by an IP allow list,";
	if (outcome->status == 422 && all->minting != NULL)
		return all->errand.comments ? "lacks write access to Pull requests"
					    : "lacks read access to Actions";
	return NULL;
}

static void
note_refusal(struct installations *all, struct fault *fault, const struct errand_outcome *outcome)
{
	const char *objection = objection_in(all, outcome), *key = errand_key(&all->errand);

	if (outcome->code != DONE__CODE__FINISHED)
		note_fault(fault, outcome->code, false, "%s", outcome->reason);
	else if (objection != NULL)
		note_fault(fault, DONE__CODE__WAITING, true, "the App of %s %s for %s%s", key,
		    objection, all->place->is_repository ? "repository " : "", all->place->name);
	else
		note_fault(fault, DONE__CODE__FAILED, false,
		    "GitHub answered %ld, and gave %s no %s%s", outcome->status, key,
		    all->minting != NULL ? "token" : "installation",
		    outcome->status < 400 ? "; is api.url right?" : "");
}

static void
on_minted(struct installations *all, const struct errand_outcome *outcome)
{
	if (outcome->status == 201 && outcome->reading->token[0] != '\0') {
		take_token(all, outcome);
		return;
	}
	note_refusal(all, &all->minting->fault, outcome);
	/* An App that is installed again gets a new id, which a second lookup may find at once. */
	for (size_t i = 0; i < all->n_places && outcome->status == 404; i++)
		if (all->places[i].installation == all->minting)
			all->places[i].until = all->places[i].asked_at = 0;
}

static void
on_looked_up(struct installations *all, const struct errand_outcome *outcome)
{
	struct place *place = all->place;

	if (outcome->status == 404 && !place->is_repository && !all->as_user) {
		look_up(all, place, true);
		return;
	}
	place->asked_at = base_steady_ms();
	if (outcome->status == 200 && outcome->reading->installation > 0) {
		place->installation = installation_of(all, outcome->reading->installation);
		place->until = place->asked_at + PLACE_LIFE_MS;
		clear_fault(&place->fault);
	} else {
		place->installation = NULL;
		note_refusal(all, &place->fault, outcome);
		place->until = place->fault.until;
	}
}

static void
on_errand(void *owner, const struct errand_outcome *outcome)
{
	struct installations *all = owner;

	(all->minting != NULL ? on_minted : on_looked_up)(all, outcome);
	base_arm(all->wake, 0);
}

/*
 * What was learned since a request began stays valid for it, however long its other errands take.
 */
static struct installations_access
access_at(struct installations *all, struct place *place, int64_t began)
{
	struct installation *installation = place->installation;
	bool is_idle = all->errand.stage == ERRAND_IDLE;
	int64_t now = place->used_at = base_steady_ms();

	if (now >= place->until && place->asked_at < began) {
		if (is_idle)
			look_up(all, place, false);
		return pending;
	}
	if (installation == NULL)
		return refusal(&place->fault);
	if (now < installation->renew_at)
		return (struct installations_access){ACCESS_GRANTED, installation->token,
		    installation->token_serial, &installation->budget};
	if (now < installation->fault.until || installation->fault.noted_at >= began)
		return refusal(&installation->fault);
	if (is_idle)
		mint(all, place);
	return pending;
}

/*
 * An owner has one installation, so that is tried first. A repository that has moved is still
 * known by its former owner, and only its id leads to the new one's.
 */
struct installations_access
installations_access(struct installations *all, const struct installations_subject *subject)
{
	const struct place *moved = find_place(all, subject->repository, true);
	bool has_owner = subject->owner[0] != '\0';

	if (has_owner && (moved == NULL || moved->installation == NULL)) {
		struct installations_access owners =
		    access_at(all, place_of(all, subject->owner, false), subject->began);

		if (subject->repository[0] == '\0' ||
		    (!owners.needs_operator && subject->moved_at == 0))
			return owners;
	}

	struct place *repository = place_of(all, subject->repository, true);

	if (repository->asked_at < subject->moved_at)
		repository->until = repository->asked_at = 0;

	struct installations_access own = access_at(all, repository, subject->began);

	return has_owner && own.needs_operator && repository->installation == NULL
	    ? access_at(all, place_of(all, subject->owner, false), subject->began)
	    : own;
}

void
installations_doubt_token(struct installations *all, uint64_t token_serial)
{
	for (struct installation *each = all->known; each != NULL; each = each->next)
		if (each->token_serial == token_serial)
			each->renew_at = 0;
}

bool
installations_subject_of(struct installations_subject *subject, const Query *query)
{
	const char *scope = query->scope, *id = query->project_id;
	size_t length = strcspn(scope, "/");

	*subject = (struct installations_subject){.began = base_steady_ms()};
	if (query->kind == QUERY__KIND__PROJECT && id[0] == '\0' && scope[length] == '\0')
		id = scope;
	else if (model_is_scope(scope) && strspn(scope, ".") < length)
		snprintf(subject->owner, sizeof(subject->owner), "%.*s", (int)length, scope);
	if (model_id_number(id) > 0)
		snprintf(subject->repository, sizeof(subject->repository), "%s", id);
	text_lower(subject->owner);
	return subject->owner[0] != '\0' || subject->repository[0] != '\0';
}

struct installations *
installations_open(const Receiver *receiver, bool comments, struct event *wake)
{
	struct installations *all = base_calloc(1, sizeof(*all));

	all->wake = wake;
	all->errand = (struct errand){receiver, comments, on_errand, all};
	errand_init(&all->errand);
	return all;
}
