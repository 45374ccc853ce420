#include "worker/buildkite/bklog.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/text.h"
#include "worker/buildkite/bktitle.h"

#define STAMP "\033_bk;t=" /* then Unix milliseconds, and a bell */
#define CACHE_KEY "cache plugin" /* which prints no key, and on a miss no path either */

struct reader {
	struct joblog log; /* must be first: its `lines` pointer is cast to this */
	char traced[LINES_KEPT + 1]; /* the last line of bash's `set -x` in this hook, or "" */
};

static const char *
after_stamps(struct joblog *log, const char *text)
{
	for (const char *digits; (digits = text_after(text, STAMP)) != NULL;) {
		size_t length = strspn(digits, "0123456789");

		if (digits[length] != '\a')
			break;
		int64_t ms = LESSER(strtoll(digits, NULL, 10), INT64_MAX / NS_PER_MS);

		log->now = LESSER(GREATER(ms * NS_PER_MS, log->now), log->job_end);
		log->begun = true;
		text = digits + length + 1;
	}
	return text;
}

/* The agent's own "~~~" comes before each hook and the command, which have a shell each. */
static void
follow_trace(struct reader *reader, const char *line)
{
	if (text_after(line, "~~~ ") != NULL)
		reader->traced[0] = '\0';
	else if (text_after(line, "+ ") != NULL || text_after(line, "++ ") != NULL)
		memcpy(reader->traced, line, strlen(line) + 1);
}

static enum bktitle_origin
origin_of(const struct reader *reader, const char *line)
{
	if (line[0] != '+' || strstr(reader->traced, line) != NULL)
		return BKTITLE_PRINTED;
	return reader->traced[0] != '\0' ? BKTITLE_LIKELY_TRACE : BKTITLE_MAYBE_TRACE;
}

/* A group lasts until the next. Without the agent's timestamps it has no times, and is no step. */
static bool
read_group(struct reader *reader, const char *line)
{
	if (text_after(line, "--- ") == NULL && text_after(line, "+++ ") == NULL &&
	    text_after(line, "~~~ ") == NULL)
		return false;

	const char *title = line + 4 + strspn(line + 4, " ");
	char name[LINES_KEPT + 1];

	/* Go's verdicts on single tests only look like titles. */
	if (text_after(title, "PASS: ") != NULL || text_after(title, "FAIL: ") != NULL ||
	    text_after(title, "SKIP: ") != NULL)
		return false;
	bktitle_name(name, title, origin_of(reader, line));
	if (reader->log.begun)
		joblog_next_section(&reader->log, title, name);
	return true;
}

/* The plugin restores and saves in hooks, each of which has a group that gives its times. */
static bool
read_cache(struct joblog *log, const char *line)
{
	enum cache_result result = text_after(line, "Cache hit at ") != NULL ? CACHE_HIT
	    : text_after(line, "Cache miss up to ") != NULL		     ? CACHE_MISS
									     : CACHE_UNTRIED;
	bool saves = result == CACHE_UNTRIED;

	if (saves &&
	    (strcmp(line, "Saving cache") != 0 &&
		(text_after(line, "Saving ") == NULL || strstr(line, "-level cache") == NULL)))
		return false;
	if (saves && (log->depth == 0 || log->open[0]->first_use != log->cache.n_uses))
		return true;
	if (log->cache.n_uses < CACHE_KEYS_MAX)
		log->cache.uses[log->cache.n_uses++] = (struct cache_use){saves, CACHE_KEY, result};
	return true;
}

static bool
on_line(struct lines *lines, const char *whole, size_t length)
{
	struct reader *reader = (void *)lines;
	struct joblog *log = &reader->log;
	const char *text = after_stamps(log, whole);
	char line[LINES_KEPT + 1];

	lines_strip(line, text, length - (size_t)(text - whole));
	/* A tool's own line may look like a title, so tools read first. */
	joblog_read_output(log, line);
	follow_trace(reader, line);
	if (!read_group(reader, line))
		read_cache(log, line);
	return true;
}

static void
on_marker(struct lines *lines, bool start, const char *name, int64_t time)
{
}

struct joblog *
bklog_new(struct arena *arena, const Attempt *attempt)
{
	static const struct lines_events events = {on_line, on_marker};
	struct joblog *log = &(ARENA_ARRAY(arena, struct reader, 1))->log;

	joblog_init(log, arena, attempt, &events);
	log->lines.format = LINES_PLAIN;
	return log;
}
