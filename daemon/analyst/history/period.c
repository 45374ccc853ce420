#include "daemon/analyst/history/period.h"

const char PERIOD_EMPTY[] = "";

period_name
period_intern(struct period *period, const char *text)
{
	return text == NULL || text[0] == '\0'
	    ? PERIOD_EMPTY
	    : lookup_names(lookup_record(&period->index, LOOKUP_KEY(0, text), 0))[0];
}

void *
period_record(
    struct period *period, uint64_t number, const char *first, const char *second, size_t size)
{
	return lookup_record(&period->index, LOOKUP_KEY(number, first, second), size);
}

void **
period_slot(struct period *period, uint64_t number, const char *first, const char *second)
{
	return period_record(period, number, first, second, sizeof(void *));
}

char *
period_label(struct arena *arena, period_name place, const char *name)
{
	return place[0] != '\0' ? arena_printf(arena, "%s > %s", place, name)
				: arena_strdup(arena, name);
}

void
period_free(struct period *period)
{
	lookup_free(&period->index);
	arena_free(&period->arena);
}
