#include "daemon/analyst/history/shards.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"

#define DIGITS "0123456789"
#define NUMBERS_MAX 4 /* that are tried in one name */

struct numbered {
	const char *rest; /* the name without the number */
	long number;
	size_t job; /* in the family */
};

/* False if the name has too few whole numbers. A version, such as 3.1, does not count. */
static bool
take_number(struct arena *arena, const char *name, int skipped, struct numbered *result)
{
	for (const char *at = strpbrk(name, DIGITS); at != NULL;) {
		const char *end = at + strspn(at, DIGITS ".");

		if (end == at + strspn(at, DIGITS) && skipped-- == 0) {
			result->number = strtol(at, NULL, 10);
			result->rest = arena_printf(arena, "%.*s#%s", (int)(at - name), name, end);
			return true;
		}
		at = strpbrk(end, DIGITS);
	}
	return false;
}

static int
by_rest(const void *a, const void *b)
{
	const struct numbered *x = a, *y = b;
	int order = strcmp(x->rest, y->rest);

	return order != 0 ? order : ORDER(x->number, y->number);
}

/* How many count up from the first; 0 unless that is a set. */
static size_t
length_of_set(const struct numbered *first, size_t most)
{
	size_t count = 1;

	if (first->number > 1)
		return 0;
	while (count < most && strcmp(first[count].rest, first->rest) == 0 &&
	    first[count].number == first->number + (long)count)
		count++;
	return count > 1 ? count : 0;
}

size_t
shards_find(struct arena *arena, const struct period_family *family, struct shards **sets)
{
	struct numbered *names = ARENA_ARRAY(arena, struct numbered, family->n_jobs);
	bool *taken = ARENA_ARRAY(arena, bool, family->n_jobs);
	size_t n_sets = 0;

	*sets = NULL;
	for (int place = 0; place < NUMBERS_MAX && family->n_jobs > 1; place++) {
		size_t count = 0;

		for (size_t i = 0; i < family->n_jobs; i++)
			if (!taken[i] &&
			    take_number(arena, family->jobs[i]->name, place, &names[count]))
				names[count++].job = i;
		SORT(names, count, by_rest);
		for (size_t i = 0; i < count; i++) {
			struct shards set = {0};

			for (size_t left = length_of_set(names + i, count - i); left > 0; left--) {
				size_t job = names[i + set.n_jobs].job;

				taken[job] = true;
				ARENA_PUSH(arena, set.jobs, set.n_jobs, family->jobs[job]);
			}
			if (set.n_jobs > 0) {
				ARENA_PUSH(arena, *sets, n_sets, set);
				i += set.n_jobs - 1;
			}
		}
	}
	return n_sets;
}
