#include "worker/web/query.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/buf.h"
#include "common/model.h"
#include "common/role.h"
#include "common/teams.h"
#include "common/text.h"
#include "common/units.h"
#include "common/view/view.h"

#define DEFAULT_PERIOD (30 * MS_PER_DAY)
#define REPEATS_MAX 64
#define FILE_NAME_MAX 160
#define QUOTED_MAX 80
#define BLANKS " \t\r\n"

struct query_parameter {
	char *name, *value;
	bool read;
};

void
query_fail(struct query *query, const char *name, const char *format, ...)
{
	char why[512];
	va_list args;

	if (query->fault != NULL)
		return;
	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);
	query->fault = arena_printf(query->arena, "%s: %s",
	    text_clean(query->arena, name, strlen(name), QUOTED_MAX),
	    text_clean(query->arena, why, strlen(why), sizeof(why)));
}

/* In place. False for a broken escape, a NUL, or what is not UTF-8. */
static bool
decode(char *text)
{
	char *out = text;

	for (const char *in = text; *in != '\0'; in++) {
		uint8_t byte = *in == '+' ? ' ' : (uint8_t)*in;

		if (*in == '%') {
			if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]) ||
			    !text_unhex(&byte, text_lower((char[]){in[1], in[2], '\0'}), 1) ||
			    byte == 0)
				return false;
			in += 2;
		}
		*out++ = (char)byte;
	}
	*out = '\0';
	return text_is_utf8(text);
}

/* People type or paste these, and none of their values has a space at either end. */
static char *
tidy(const char *name, char *value)
{
	static const char *const typed[] = {
	    "since", "until", "branch", "origin", "id", "at", "window"};

	for (size_t i = 0; i < COUNT(typed); i++) {
		if (strcmp(name, typed[i]) != 0)
			continue;
		value += strspn(value, BLANKS);
		for (size_t end = strlen(value); end > 0 && strchr(BLANKS, value[end - 1]) != NULL;
		     end--)
			value[end - 1] = '\0';
	}
	return value;
}

void
query_parse(struct query *query, struct arena *arena, const char *text)
{
	char *rest = arena_strdup(arena, text != NULL ? text : ""), *value;

	*query = (struct query){arena};
	while ((value = strsep(&rest, "&")) != NULL) {
		char *name = strsep(&value, "=");

		if (value == NULL || value[0] == '\0')
			continue;
		if (!decode(name) || !decode(value))
			query_fail(query, name, "is not percent-encoded UTF-8");
		else
			ARENA_PUSH(arena, query->parameters, query->count,
			    ((struct query_parameter){name, tidy(name, value)}));
	}
}

static char **
take(struct query *query, const char *name, size_t limit, size_t most, size_t *count)
{
	char **values = NULL;

	*count = 0;
	for (size_t i = 0; i < query->count; i++) {
		struct query_parameter *parameter = &query->parameters[i];

		if (strcmp(parameter->name, name) != 0)
			continue;
		parameter->read = true;
		if (strlen(parameter->value) > limit)
			query_fail(query, name, "is longer than %zu bytes", limit);
		else if (*count == most)
			query_fail(query, name, "may be given at most %zu time%s", most,
			    text_plural((int64_t)most));
		else
			ARENA_PUSH(query->arena, values, *count, parameter->value);
	}
	return values;
}

char *
query_text(struct query *query, const char *name, size_t limit)
{
	size_t count;
	char **values = take(query, name, limit, 1, &count);

	return values != NULL ? values[0] : "";
}

char *
query_name(struct query *query, const char *name)
{
	return query_text(query, name, MODEL_NAME_MAX);
}

char **
query_names(struct query *query, const char *name, size_t *count)
{
	return take(query, name, MODEL_NAME_MAX, REPEATS_MAX, count);
}

int64_t
query_integer(struct query *query, const char *name, int64_t least, int64_t most)
{
	const char *text = query_name(query, name);
	int64_t value = 0;

	if (text[0] == '\0' || (units_integer(text, &value) && value >= least && value <= most))
		return value;
	query_fail(query, name, "\"%.80s\" is not a number from %" PRId64 " to %" PRId64, text,
	    least, most);
	return 0;
}

size_t
query_choice(struct query *query, const char *name, const char *const *choices, size_t count)
{
	const char *text = query_name(query, name), *all = "";

	for (size_t i = 0; i < count; i++) {
		if (text[0] == '\0' || strcmp(text, choices[i]) == 0)
			return i;
		all = arena_printf(query->arena, "%s%s%s", all, i > 0 ? ", " : "", choices[i]);
	}
	query_fail(query, name, "\"%.80s\" is not one of %s", text, all);
	return 0;
}

static bool
read_moment(struct query *query, const char *name, int64_t into_day, int64_t *ms)
{
	const char *text = query_name(query, name);
	const char *fault = text[0] != '\0' ? units_moment(text, into_day, ms) : NULL;

	if (fault != NULL)
		query_fail(query, name, "\"%.80s\" %s", text, fault);
	return text[0] != '\0' && fault == NULL;
}

void
query_period(struct query *query, int64_t *since, int64_t *until)
{
	int64_t end = base_wall_ms();
	const char *month = query_name(query, "month");

	if (month[0] != '\0') {
		if (!units_month(month, since, until))
			query_fail(
			    query, "month", "\"%.80s\" is not a month such as 2026-07", month);
		else if (query_name(query, "since")[0] != '\0' ||
		    query_name(query, "until")[0] != '\0')
			query_fail(
			    query, "month", "replaces since and until; give only one of the two");
		return;
	}
	*until = read_moment(query, "until", MS_PER_DAY - 1, until) ? GREATER(*until, 1) : 0;
	if (*until != 0)
		end = LESSER(end, *until);
	if (!read_moment(query, "since", 0, since))
		*since = GREATER(end - DEFAULT_PERIOD, 0);
	if (*until != 0 && *until < *since)
		query_fail(query, "until", "%s is before since, %s", text_time(*until).text,
		    text_time(*since).text);
}

void
query_workflows_and_origins(struct query *query, Inquiry *inquiry)
{
	size_t count;
	char **names = query_names(query, "origin", &count);

	inquiry->workflows = query_names(query, "workflow", &inquiry->n_workflows);
	for (size_t i = 0; i < count; i++) {
		RunOrigin origin = view_origin(names[i]);

		if (origin == RUN_ORIGIN__UNTOLD)
			query_fail(
			    query, "origin", "\"%.80s\" is not one of " VIEW_ORIGINS, names[i]);
		ARENA_PUSH(query->arena, inquiry->origins, inquiry->n_origins, origin);
	}
}

Inquiry__By
query_month_grouping(struct query *query)
{
	static const char *const names[] = {"team", "repo"};

	return query_choice(query, "by", names, COUNT(names)) == 0 ? INQUIRY__BY__TEAM
								   : INQUIRY__BY__REPO;
}

char **
query_teams(struct query *query, size_t *count)
{
	char **names = query_names(query, "team", count);
	const char *fault = teams_fault(query->arena, role_config, names, *count);

	if (fault != NULL) {
		query_fail(query, "team", "%s", fault);
		*count = 0;
	}
	return names;
}

const char *
query_file_name(const struct query *query, const char *page)
{
	struct buf words = {0};

	buf_printf(&words, "pipetrace %s", page);
	for (size_t i = 0; i < query->count; i++) {
		const struct query_parameter *each = &query->parameters[i];
		bool is_named = strcmp(each->name, "since") == 0 ||
		    strcmp(each->name, "until") == 0 || strcmp(each->name, "by") == 0;

		if (each->read && strcmp(each->name, "format") != 0)
			buf_printf(&words, " %s %s", is_named ? each->name : "", each->value);
	}

	char *name = arena_zero(query->arena, FILE_NAME_MAX + 1, 1);
	size_t length = 0;

	for (const char *c = buf_text(&words); *c != '\0' && length < FILE_NAME_MAX; c++) {
		if ((unsigned char)*c < 0x80 && isalnum((unsigned char)*c))
			name[length++] = *c;
		else if (name[length - 1] != '-')
			name[length++] = '-';
	}
	buf_free(&words);
	return arena_printf(
	    query->arena, "%.*s.csv", (int)length - (name[length - 1] == '-'), name);
}

void
query_refuse_rest(struct query *query)
{
	for (size_t i = 0; i < query->count; i++)
		if (!query->parameters[i].read)
			query_fail(query, query->parameters[i].name, "no such parameter");
}
