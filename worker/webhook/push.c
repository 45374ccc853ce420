#include "worker/webhook/push.h"

#include <math.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/codec.h"
#include "common/model.h"
#include "common/text.h"
#include "common/units.h"
#include "common/url.h"
#include "worker/sources/sources.h"

#define BLANKS " \t"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"
#define NAMES_MAX 1000

enum measure { MEASURE_DURATION, MEASURE_START, MEASURE_HIT };

static const struct {
	const char *metric, *label;
	double least, most;
	const char *expected;
} measures[] = {

    [MEASURE_DURATION] = {"step_duration_ms", "step", 0, 30.0 * MS_PER_DAY,
	"expected milliseconds, from 0 to 30 days"},
    [MEASURE_START] = {"step_start_ms", "step", 1e11, 9e12, "expected Unix time in milliseconds"},
    [MEASURE_HIT] = {"cache_hit", "cache", 0, 1, "expected 0 or 1"},
};

/* What precedes the job in its page's path: a word such as these, or else the first number. */
static char *
project_of_page(struct arena *arena, const char *path)
{
	static const char *const words[] = {
	    "/-/jobs/", "/actions/runs/", "/actions/jobs/", "/builds/"};
	const char *end = NULL;

	for (size_t i = 0; i < COUNT(words) && end == NULL; i++)
		end = strstr(path, words[i]);
	for (const char *at = path; end == NULL && (at = strchr(at, '/')) != NULL; at++)
		if (at[1 + strspn(at + 1, "0123456789")] == '/')
			end = at;
	return end == NULL || end == path
	    ? ""
	    : text_clean(arena, path + 1, (size_t)(end - path) - 1, MODEL_NAME_MAX);
}

/* The URL of the job's page, percent-encoded or not. */
static bool
read_job(struct arena *arena, Push *push, const char *query)
{
	const char *value;
	struct url url;

	while ((value = text_after(query, "job=")) == NULL && strchr(query, '&') != NULL)
		query = strchr(query, '&') + 1;
	const char *text =
	    value == NULL ? NULL : codec_unpercent(arena, value, strcspn(value, "&"));

	if (text == NULL || !url_parse(arena, &url, text) || strlen(url.instance) > MODEL_NAME_MAX)
		return false;
	push->job_id = sources_job_of_page(arena, &url, &push->system);
	push->instance = url.instance;
	push->path = project_of_page(arena, url.path);
	return push->job_id != NULL;
}

const char *
push_address(struct arena *arena, Push *push, const char *query)
{
	if (read_job(arena, push, query))
		return NULL;
	return "expected ?job= and the job's URL: on GitLab $CI_JOB_URL, on GitHub "
	       "https://HOST/OWNER/REPO/actions/runs/RUN_ID/job/CHECK_RUN_ID, on Buildkite "
	       "$BUILDKITE_BUILD_URL/jobs/$BUILDKITE_JOB_ID, on CircleCI "
	       "$CIRCLE_BUILD_URL/job/$CIRCLE_WORKFLOW_JOB_ID, on Gitea "
	       "https://HOST/OWNER/REPO/actions/jobs/JOB_ID/attempts/RUN_ATTEMPT";
}

static bool
skip(char **at, char wanted)
{
	*at += strspn(*at, BLANKS);
	if (**at != wanted)
		return false;
	*at += 1 + strspn(*at + 1, BLANKS);
	return true;
}

static bool
is_word(const char *at, size_t length, const char *word)
{
	return strlen(word) == length && memcmp(at, word, length) == 0;
}

/* Unescapes a label's value in place. NULL if it is not one. */
static char *
read_quoted(char **at)
{
	char *value = *at, *out = value, *in = value + 1;

	if (*value != '"')
		return NULL;
	for (; *in != '"'; in++) {
		bool escaped = *in == '\\';

		in += escaped;
		if (*in == '\0' || (escaped && strchr("\\\"n", *in) == NULL))
			return NULL;
		*out++ = (char)(escaped && *in == 'n' ? '\n' : *in);
	}
	*out = '\0';
	*at = in + 1;
	return value;
}

/* Labels other than `wanted` are ignored: the job's own come from the CI system. */
static bool
read_labels(char **at, const char *wanted, const char **found)
{
	if (!skip(at, '{'))
		return true;
	while (!skip(at, '}')) {
		size_t length = strspn(*at, WORD);
		bool is_wanted = is_word(*at, length, wanted);
		const char *value;

		*at += length;
		if (length == 0 || !skip(at, '=') || (value = read_quoted(at)) == NULL ||
		    (!skip(at, ',') && **at != '}'))
			return false;
		if (is_wanted)
			*found = value;
	}
	return true;
}

static Step *
step_named(struct arena *arena, Push *push, Step__Kind kind, const char *name)
{
	for (size_t i = 0; i < push->n_steps; i++)
		if (push->steps[i]->kind == kind && strcmp(push->steps[i]->name, name) == 0)
			return push->steps[i];
	Step *step = arena_message(arena, &step__descriptor);

	step->kind = kind;
	step->name = (char *)name;
	step->duration = -1;
	ARENA_PUSH(arena, push->steps, push->n_steps, step);
	return step;
}

static const char *
read_line(struct arena *arena, Push *push, char *at)
{
	size_t length = strspn(at, WORD), measure = 0;
	const char *name = "";
	int64_t stamp;
	double value;

	while (!is_word(at, length, measures[measure].metric))
		if (++measure == COUNT(measures))
			return "expected step_duration_ms, step_start_ms or cache_hit";
	at += length;
	if (!read_labels(&at, measures[measure].label, &name))
		return "expected labels such as {step=\"test\"}";
	if (name[0] == '\0' || strlen(name) > MODEL_NAME_MAX || !text_is_utf8(name))
		return arena_printf(arena, "needs a %s label of 1 to %d bytes of UTF-8",
		    measures[measure].label, MODEL_NAME_MAX);

	const char *number = strtok_r(at, BLANKS, &at), *when = strtok_r(NULL, BLANKS, &at);

	if (number == NULL || !units_real(number, &value) ||
	    !(value >= measures[measure].least && value <= measures[measure].most) ||
	    (measure == MEASURE_HIT && value != floor(value)))
		return measures[measure].expected;
	if (when != NULL && (!units_integer(when, &stamp) || strtok_r(NULL, BLANKS, &at) != NULL))
		return "has more after its value";

	Step *step = step_named(
	    arena, push, measure == MEASURE_HIT ? STEP__KIND__CACHE : STEP__KIND__STEP, name);

	if (measure == MEASURE_HIT) {
		step->hits = value == 1;
		step->misses = value == 0;
	} else {
		*(measure == MEASURE_START ? &step->start : &step->duration) = llround(value);
	}
	return push->n_steps > NAMES_MAX ? "is past the thousandth name" : NULL;
}

const char *
push_parse(struct arena *arena, Push *push, const char *query, const char *body, size_t size)
{
	const char *end = body + size, *unmarked = text_after(body, "\xef\xbb\xbf");
	const char *unaddressed = push_address(arena, push, query);

	if (unaddressed != NULL)
		return unaddressed;
	body = unmarked != NULL ? unmarked : body;
	for (int number = 1; body < end; number++) {
		const char *newline = memchr(body, '\n', (size_t)(end - body)),
			   *stop = newline != NULL ? newline : end;
		size_t length = (size_t)(stop - body) - (stop > body && stop[-1] == '\r');
		char *line = arena_strndup(arena, body, length),
		     *first = line + strspn(line, BLANKS);
		const char *fault = memchr(body, '\0', length) != NULL ? "holds a NUL byte"
		    : *first == '\0' || *first == '#'		       ? NULL
						      : read_line(arena, push, first);

		if (fault != NULL)
			return arena_printf(arena, "line %d: %s: %s", number, fault,
			    text_clean(arena, body, length, 80));
		body = stop + 1;
	}
	return push->n_steps == 0
	    ? "the body has no line such as step_duration_ms{step=\"test\"} 8120"
	    : NULL;
}
