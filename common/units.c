#include "common/units.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/text.h"

#define QUANTITY_MAX 9e15

struct unit {
	const char *suffix; /* longer suffixes come before their prefixes */
	double factor;
};

/* Takes digits and a unit off the front of the text. */
static bool
take(const char **text, const struct unit *units, double *total)
{
	size_t digits = strspn(*text, "0123456789.");
	char *end;
	double number = strtod(*text, &end);

	if (digits == 0 || end != *text + digits)
		return false;
	end += strspn(end, " ");
	for (; units->suffix != NULL; units++) {
		if ((*text = text_after(end, units->suffix)) != NULL) {
			*total += number * units->factor;
			return *total < QUANTITY_MAX;
		}
	}
	return false;
}

bool
units_duration_ms(const char *text, int64_t *ms)
{
	static const struct unit units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1},
	    {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}, {"w", 604800e3}, {0}};
	double total = 0;

	if (strcmp(text, "0") != 0) {
		do {
			if (!take(&text, units, &total))
				return false;
		} while (*text != '\0');
	}
	*ms = (int64_t)(total + 0.5);
	return true;
}

bool
units_size(const char *text, int64_t *bytes)
{
	static const struct unit units[] = {{"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
	    {"TiB", 0x1p40}, {"kB", 1e3}, {"KB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12},
	    {"B", 1}, {"", 1}, {0}};
	double total = 0;

	if (!take(&text, units, &total) || *text != '\0')
		return false;
	*bytes = (int64_t)total;
	return true;
}

bool
units_integer(const char *text, int64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoll(text, &end, 10);
	return end != text && *end == '\0' && errno == 0;
}

bool
units_real(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	return end != text && *end == '\0' && isfinite(*value);
}

/* What follows the date in RFC 3339, as milliseconds after that date's midnight in UTC. */
static bool
read_time_of_day(const char *text, int64_t *ms)
{
	struct tm time = {0}, zone = {0};

	if (strchr("Tt ", *text) == NULL || (text = strptime(text + 1, "%H:%M:%S", &time)) == NULL)
		return false;
	*ms = ((time.tm_hour * INT64_C(60) + time.tm_min) * 60 + time.tm_sec) * 1000;
	if (*text == '.')
		for (int64_t place = 100; isdigit((unsigned char)*++text); place /= 10)
			*ms += (*text - '0') * place;
	text = strptime(strcmp(text, "z") == 0 ? "Z" : text, "%z", &zone);
	*ms -= zone.tm_gmtoff * 1000;
	return text != NULL && *text == '\0';
}

const char *
units_moment(const char *text, int64_t into_day, int64_t *ms)
{
	struct tm date = {0};
	const char *rest = strptime(text, "%Y-%m-%d", &date);
	int day = date.tm_mday;
	int64_t now = base_wall_ms();

	if (rest != NULL && (*rest == '\0' || read_time_of_day(rest, &into_day))) {
		*ms = (int64_t)timegm(&date) * 1000 + into_day;
		*ms = GREATER(*ms, 0);
		return date.tm_mday == day ? NULL : "is not in the calendar";
	}
	if (!units_duration_ms(text, ms) || *ms <= 0)
		return "is neither a duration such as 30d, a date such as 2026-07-01, nor a time "
		       "such as 2026-07-01T09:30:00Z";
	*ms = now - LESSER(*ms, now);
	return NULL;
}

bool
units_month(const char *text, int64_t *since, int64_t *until)
{
	struct tm first = {.tm_mday = 1};
	const char *rest = strptime(text, "%Y-%m", &first);
	struct tm next = {.tm_year = first.tm_year, .tm_mon = first.tm_mon + 1, .tm_mday = 1};

	*since = (int64_t)timegm(&first) * 1000;
	*until = (int64_t)timegm(&next) * 1000 - 1;
	return rest != NULL && *rest == '\0' && *since >= 0;
}
