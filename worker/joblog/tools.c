#include "worker/joblog/tools.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/text.h"

#define DIGITS "0123456789"
#define DIGITS_MAX 7
#define COUNT_MAX 1000000000

const char *const tools_names[TOOLS] = {"go_test", "bazel", "gradle", "turborepo", "nx"};

/* These three accept and return NULL for a text that does not match, so that they chain. */
static const char *
after(const char *text, const char *prefix)
{
	return text != NULL ? text_after(text, prefix) : NULL;
}

static const char *
after_blanks(const char *text)
{
	return text != NULL ? text + strspn(text, " ") : NULL;
}

static const char *
after_number(const char *text, uint32_t *number)
{
	size_t length = text != NULL ? strspn(text, DIGITS) : 0;

	if (length == 0 || length > DIGITS_MAX)
		return NULL;
	*number = (uint32_t)strtol(text, NULL, 10);
	return text + length;
}

static bool
is(const char *text, const char *whole)
{
	return text != NULL && strcmp(text, whole) == 0;
}

static void
add(struct tools_count *count, uint32_t hits, uint32_t misses)
{
	count->hits = LESSER(count->hits + hits, COUNT_MAX);
	count->misses = LESSER(count->misses + misses, COUNT_MAX);
}

static bool
add_one(struct tools_count *count, bool hit)
{
	add(count, hit ? 1 : 0, hit ? 0 : 1);
	return true;
}

static bool
end_run(struct tools *tools, enum tool tool, struct tools_count result)
{
	add(&tools->counted[tool], result.hits, result.misses);
	tools->pending[tool] = (struct tools_count){0};
	tools->gradle_run += tool == TOOL_GRADLE;
	return true;
}

/* "ok  \tPACKAGE\t(cached)", or a time in its place; "FAIL\tPACKAGE\t0.12s". */
static bool
read_go(struct tools *tools, const char *line)
{
	const char *package = after(line, line[0] == 'o' ? "ok  \t" : "FAIL\t");
	const char *result =
	    package != NULL ? after(package + strcspn(package, " \t"), "\t") : NULL;
	const char *cached = after(result, "(cached)");
	uint32_t unused;
	const char *rest = cached != NULL
	    ? cached
	    : after(after_number(after(after_number(result, &unused), "."), &unused), "s");

	return rest != NULL && strchr(" \t", rest[0]) != NULL &&
	    add_one(&tools->counted[TOOL_GO], cached != NULL);
}

/* "INFO: 9 processes: 5 remote cache hit, 3 internal, 1 linux-sandbox." */
static bool
read_bazel_summary(struct tools *tools, const char *line)
{
	struct tools_count sum = {0};
	uint32_t number;
	const char *rest = after(after_number(after(line, "INFO: "), &number), " process");

	rest = after(rest, after(rest, "es") != NULL ? "es: " : ": ");
	while ((rest = after(after_number(rest, &number), " ")) != NULL) {
		size_t length = strcspn(rest, ",.");

		if (memmem(rest, length, "cache hit", strlen("cache hit")) != NULL)
			add(&sum, number, 0);
		else if (after(rest, "internal") == NULL)
			add(&sum, 0, number);
		if (is(rest + length, ".")) {
			tools->bazel_summed = sum.hits > 0 || sum.misses > 0;
			return end_run(tools, TOOL_BAZEL, sum);
		}
		rest = after(rest + length, ", ");
	}
	return false;
}

/* "//app:test   (cached) PASSED in 0.4s" */
static bool
read_bazel_test(struct tools *tools, const char *line)
{
	static const char *const verdicts[] = {
	    "PASSED in ", "FAILED in ", "TIMEOUT in ", "FLAKY, failed in "};
	size_t length = strcspn(line, " ");
	const char *rest = after_blanks(line + length), *cached = after(rest, "(cached) ");

	if ((line[0] != '/' && line[0] != '@') || memmem(line, length, "//", 2) == NULL ||
	    memchr(line, ':', length) == NULL)
		return false;
	for (size_t i = 0; i < COUNT(verdicts); i++)
		if (after(cached != NULL ? cached : rest, verdicts[i]) != NULL)
			return tools->bazel_summed ||
			    add_one(&tools->counted[TOOL_BAZEL], cached != NULL);
	return false;
}

static bool
read_bazel(struct tools *tools, const char *line)
{
	uint32_t unused;
	/* --show_timestamps writes "(10:00:00) ". */
	const char *stamped =
	    line[0] == '(' ? after(line + 1 + strspn(line + 1, DIGITS ":"), ") ") : NULL;

	if (after(after_number(after(line, "Executed "), &unused), " out of ") != NULL) {
		tools->bazel_summed = false;
		return true;
	}
	return read_bazel_summary(tools, stamped != NULL ? stamped : line) ||
	    read_bazel_test(tools, line);
}

/* "> Task :app:test FROM-CACHE". A task that is up to date or skipped makes no cache lookup. */
static bool
read_gradle_task(struct tools *tools, const char *line)
{
	const char *name = after(line, "> Task :");
	uint32_t hash = tools->gradle_run + 1;

	if (name == NULL)
		return false;
	for (; *name != '\0' && *name != ' '; name++)
		hash = (uint32_t)((UINT64_C(16777619) * hash + (unsigned char)*name) % UINT32_MAX);
	bool hit = is(name, " FROM-CACHE");
	uint32_t *seen = &tools->gradle_tasks[hash % TOOLS_RECENT];

	if (*seen != hash && (hit || is(name, "") || is(name, " FAILED")))
		add_one(&tools->pending[TOOL_GRADLE], hit);
	*seen = hash;
	return true;
}

/* "9 actionable tasks: 3 executed, 5 from cache, 1 up-to-date" */
static bool
read_gradle(struct tools *tools, const char *line)
{
	struct tools_count sum = {0};
	uint32_t number;
	const char *rest = after(after_number(line, &number), " actionable task");

	rest = after(rest, after(rest, "s") != NULL ? "s: " : ": ");
	while ((rest = after_number(rest, &number)) != NULL) {
		if (after(rest, " from cache") != NULL)
			add(&sum, number, 0);
		else if (after(rest, " executed") != NULL)
			add(&sum, 0, number);
		else if (after(rest, " up-to-date") == NULL)
			return false;
		if (strchr(rest, ',') == NULL)
			return end_run(tools, TOOL_GRADLE, sum);
		rest = after(strchr(rest, ','), ", ");
	}
	return read_gradle_task(tools, line);
}

/* "web:test: cache miss, executing HASH". A task that bypasses the cache is no lookup. */
static bool
read_turbo_task(struct tools *tools, const char *line)
{
	const char *blank = strchr(line, ' ');
	const char *rest =
	    after(blank != NULL && blank > line && blank[-1] == ':' ? blank + 1 : line, "cache ");

	if (after(rest, "bypass, force executing ") != NULL) {
		tools->turbo_bypassed += tools->turbo_bypassed < COUNT_MAX;
		return true;
	}
	bool hit = after(rest, "hit, replaying ") != NULL ||
	    after(rest, "hit, suppressing ") != NULL ||
	    after(rest, "hit (outputs already on disk), ") != NULL;

	return (hit || after(rest, "miss, executing ") != NULL) &&
	    add_one(&tools->pending[TOOL_TURBO], hit);
}

/* A run lies between "• Running test in 2 packages" and "Cached:    1 cached, 2 total". */
static bool
read_turbo(struct tools *tools, const char *line)
{
	uint32_t hits = 0, total = 0, bypassed = tools->turbo_bypassed;
	const char *rest = after_number(after_blanks(after(line, "Cached: ")), &hits);
	bool ends = is(after_number(after(rest, " cached, "), &total), " total") && hits <= total;

	if (!ends && after(after_blanks(line), "• Running ") == NULL)
		return tools->turbo_running && read_turbo_task(tools, line);
	tools->turbo_running = !ends;
	tools->turbo_bypassed = 0;
	return end_run(tools, TOOL_TURBO,
	    ends ? (struct tools_count){hits, total - LESSER(hits + bypassed, total)}
		 : tools->pending[TOOL_TURBO]);
}

/* "> nx run web:test  [local cache]", with a mark for the ">" if its output is not shown. */
static bool
read_nx_task(struct tools *tools, const char *line)
{
	static const char *const marks[] = {"> ", "✔ ", "✖ "};
	static const char *const sources[] = {
	    "[local cache]", "[remote cache]", "[existing outputs match the cache, left as is]"};
	const char *task = NULL;
	bool hit = false;

	for (size_t i = 0; i < COUNT(marks) && task == NULL; i++)
		task = after(after_blanks(after(line, marks[i])), "nx run ");
	if (task == NULL || memchr(task, ':', strcspn(task, " ")) == NULL)
		return false;
	for (size_t i = 0; i < COUNT(sources); i++)
		hit |= is(strrchr(task, '['), sources[i]);
	if (tools->nx_ended)
		end_run(tools, TOOL_NX, tools->pending[TOOL_NX]);
	tools->nx_ended = false;
	tools->nx_replaying = hit;
	return add_one(&tools->pending[TOOL_NX], hit);
}

/* A banner, " NX   …", ends a run. The summary follows it, but only if something was cached. */
static bool
read_nx(struct tools *tools, const char *line)
{
	uint32_t hits = 0, total = 0;
	const char *rest = after(after_blanks(line),
	    "Nx read the output from the cache instead of running the command for ");

	rest = after_number(after(after_number(rest, &hits), " out of "), &total);
	if (is(rest, " tasks.") && hits <= total)
		return end_run(tools, TOOL_NX, (struct tools_count){hits, total - hits});
	if (after(line, " NX  ") == NULL && after(line, " >  NX  ") == NULL)
		return read_nx_task(tools, line);
	if (tools->nx_ended)
		end_run(tools, TOOL_NX, tools->pending[TOOL_NX]);
	tools->nx_ended = true;
	tools->nx_replaying = false;
	return true;
}

/* Colour codes may follow each of these, but never lie within. */
bool
tools_may_concern(const struct tools *tools, const char *text)
{
	static const char *const starts[256] = {['o'] = "ok  \t",
	    ['F'] = "FAIL\t",
	    ['I'] = "INFO: ",
	    ['E'] = "Executed ",
	    ['/'] = "//",
	    ['@'] = "@",
	    ['>'] = "> ",
	    ['C'] = "Cached: ",
	    ['N'] = "Nx read "};
	unsigned char first = (unsigned char)text[0];

	if (tools->turbo_running && strstr(text, "cache ") != NULL)
		return true;
	if (starts[first] != NULL)
		return text[1] != '\0' && (first == '@' || text[1] == starts[first][1]) &&
		    text_after(text, starts[first]) != NULL;
	if (first >= '0' && first <= '9') {
		while (*text >= '0' && *text <= '9')
			text++;
		return text[0] == ' ' && text[1] == 'a';
	}
	if (first == '(')
		return text[1] >= '0' && text[1] <= '2';
	for (int i = 0; i < 3 && *text == ' '; i++)
		text++;
	if (text[0] == "•"[0])
		return after(text, "•") != NULL || after(text, "✔") != NULL ||
		    after(text, "✖") != NULL;
	return first == ' ' && (text[0] == '>' || (text[0] == 'N' && (text[1] | ' ') == 'x'));
}

bool
tools_read(struct tools *tools, const char *line)
{
	return read_nx(tools, line) ||
	    (!tools->nx_replaying &&
		(read_go(tools, line) || read_bazel(tools, line) || read_gradle(tools, line) ||
		    read_turbo(tools, line)));
}

void
tools_settle(struct tools *tools)
{
	for (enum tool tool = 0; tool < TOOLS; tool++)
		end_run(tools, tool, tools->pending[tool]);
	tools->bazel_summed = tools->turbo_running = tools->nx_replaying = false;
	tools->turbo_bypassed = 0;
}
