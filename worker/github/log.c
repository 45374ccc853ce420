#include "worker/github/log.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"
#include "worker/json/timestamp.h"

#define BOM "\xEF\xBB\xBF" /* at the start of each part that the runner uploaded */
#define SCRIPT_COLOUR "\033[36;1m"
#define GRADLE_HOME "Gradle User Home"
#define STAMP_FORM "0000-00-00T00:00:00.0000000Z "

/* A step opens with a group "Run ...", which repeats its script or its inputs. */
enum place { ELSEWHERE, AFTER_TITLE, IN_HEADING };

struct reader {
	struct joblog log; /* must be first: its `lines` pointer is cast to this */
	enum place place;
	bool marks_steps; /* else a cache's time runs from its own first line */
	bool in_script; /* whose output is no action's, whatever it says */
	int64_t previous; /* the time of the line before */
	int64_t began; /* of the action, or of what it does after its last cache; or 0 */
	int64_t fetching; /* when the cache that is being restored was asked for, or 0 */
};

static const struct phrase {
	const char *start;
	const char *key_ends; /* NULL where the line has no key */
	enum cache_result result; /* CACHE_UNTRIED for a save */
	const char *name; /* in the key's place */
} phrases[] = {
    /* actions/cache and the setup-* actions */
    {"Cache restored from key: ", "", CACHE_HIT},
    {"Cache found and can be restored from key: ", "", CACHE_HIT},
    {"Cache not found for input keys: ", ",", CACHE_MISS},
    {"##[error]Failed to restore cache entry. Exiting as fail-on-cache-miss is set. Input key: ",
	"", CACHE_MISS},
    {"Cache is not found", NULL, CACHE_MISS, "unnamed"},
    {"Cache saved with key: ", "", CACHE_UNTRIED},
    {"Cache saved with the key: ", "", CACHE_UNTRIED},
    /* golangci-lint-action, whose misses read as above, and rust-cache */
    {"Restored cache for golangci-lint from key '", "'", CACHE_HIT},
    {"Restored from cache key \"", "\"", CACHE_HIT},
    {"No cache found.", NULL, CACHE_MISS, "unnamed"},
    /* Gradle's action. Its further entries are parts of this one, and fetched only after a hit. */
    {GRADLE_HOME " cache not found", NULL, CACHE_MISS, GRADLE_HOME},
    {"Restored " GRADLE_HOME " from cache key: ", NULL, CACHE_HIT, GRADLE_HOME},
    {"Restored cache entry with key gradle-home-", NULL, CACHE_HIT, GRADLE_HOME},
    {"Saved cache entry with key gradle-home-", NULL, CACHE_UNTRIED, GRADLE_HOME},
    {"Basic caching did not find an entry", NULL, CACHE_MISS, GRADLE_HOME},
    {"Basic caching restored from cache key: ", NULL, CACHE_HIT, GRADLE_HOME},
    {"Basic caching saved entry with key: ", NULL, CACHE_UNTRIED, GRADLE_HOME},
};

static const char *
after_stamp(struct joblog *log, const char *text)
{
	const char *form = STAMP_FORM;
	int64_t fraction = 0;

	if (text_after(text, BOM) != NULL)
		text += strlen(BOM);
	for (size_t i = 0; form[i] != '\0'; i++)
		if (form[i] == '0' ? !isdigit((unsigned char)text[i]) : text[i] != form[i])
			return text;
	for (const char *digit = strchr(text, '.') + 1; *digit != 'Z'; digit++)
		fraction = 10 * fraction + (*digit - '0');
	log->now = LESSER(GREATER(timestamp_civil(text) + 100 * fraction, log->now), log->job_end);
	return text + strlen(form);
}

static void
add_use(struct reader *reader, enum cache_result result, const char *key, size_t length)
{
	struct joblog *log = &reader->log;
	bool saves = result == CACHE_UNTRIED;
	int64_t start = saves ? reader->began : reader->fetching;

	if (start == 0)
		start = reader->previous;
	if (log->cache.n_uses < CACHE_KEYS_MAX)
		log->cache.uses[log->cache.n_uses++] = (struct cache_use){saves,
		    text_clean(log->arena, key, length, MODEL_NAME_MAX), result, start, log->now};
	reader->began = reader->marks_steps ? log->now : 0;
	reader->fetching = 0;
}

static bool
read_cache(struct reader *reader, const char *line)
{
	size_t word = strcspn(line, " ");

	if (reader->fetching == 0 &&
	    (text_after(line, "Cache hit for") != NULL || text_after(line, "Received ") != NULL ||
		text_after(line, "Cache Size: ") != NULL))
		reader->fetching = reader->previous;
	if (!reader->marks_steps && text_after(line, "[command]") != NULL &&
	    strstr(line, " -cf cache.t") != NULL)
		reader->began = reader->log.now;
	/* A setup-* action names its package manager, and not the key. */
	if (strcmp(line + word, " cache is not found") == 0) {
		add_use(reader, CACHE_MISS, line, word);
		return true;
	}
	for (const struct phrase *phrase = phrases; phrase < phrases + COUNT(phrases); phrase++) {
		const char *key = text_after(line, phrase->start);

		if (key == NULL)
			continue;
		if (phrase->key_ends != NULL)
			add_use(reader, phrase->result, key, strcspn(key, phrase->key_ends));
		else
			add_use(reader, phrase->result, phrase->name, strlen(phrase->name));
		return true;
	}
	return false;
}

static void
begin_step(struct reader *reader, enum place place)
{
	tools_settle(&reader->log.tools);
	reader->place = place;
	reader->in_script = false;
	reader->began = reader->log.now;
	reader->fetching = 0;
}

/* True for a line that belongs to the runner. A script may open a group "Run ..." of its own. */
static bool
read_frame(struct reader *reader, const char *text)
{
	if (reader->place == AFTER_TITLE) {
		bool is_script = text_after(text, SCRIPT_COLOUR) != NULL;

		reader->place = ELSEWHERE;
		if (is_script || strcmp(text, "with:") == 0 || strcmp(text, "env:") == 0 ||
		    strcmp(text, "##[endgroup]") == 0) {
			begin_step(reader, IN_HEADING);
			reader->in_script = is_script;
		}
	}
	if (reader->place == IN_HEADING) {
		if (strcmp(text, "##[endgroup]") == 0)
			reader->place = ELSEWHERE;
	} else if (text_after(text, "##[group]Run ") != NULL) {
		reader->place = AFTER_TITLE;
	} else if (strcmp(text, "Post job cleanup.") == 0) {
		begin_step(reader, ELSEWHERE);
	} else {
		return false;
	}
	return true;
}

static void
read_output(struct reader *reader, const char *text, size_t length)
{
	struct joblog *log = &reader->log;
	char stripped[LINES_KEPT + 1];

	lines_strip(stripped, text, length);
	if (!reader->in_script && read_cache(reader, stripped))
		return;

	/* Here Nx makes each task's line the title of a group, behind an emoji. */
	const char *group = reader->marks_steps ? "##[group]" : "::group::";
	const char *task =
		       text_after(stripped, group) != NULL ? strstr(stripped, "> nx run ") : NULL,
		   *line = task != NULL ? task : stripped;
	enum layers_news news =
	    layers_may_concern(line) ? layers_read(&log->layers, line) : LAYERS_NOTHING;

	log->layer_hits += news == LAYERS_HIT;
	log->layer_misses += news == LAYERS_MISS;
	if (news == LAYERS_NOTHING && tools_may_concern(&log->tools, line))
		tools_read(&log->tools, line);
}

static bool
on_line(struct lines *lines, const char *whole, size_t length)
{
	struct reader *reader = (void *)lines;

	reader->previous = reader->log.now;

	const char *text = after_stamp(&reader->log, whole);

	if (!reader->marks_steps) /* the line before may be another step's */
		reader->previous = reader->log.now;
	if (!reader->marks_steps || !read_frame(reader, text))
		read_output(reader, text, length - (size_t)(text - whole));
	return true;
}

static void
on_marker(struct lines *lines, bool start, const char *name, int64_t time)
{
}

static struct joblog *
new_log(struct arena *arena, const Attempt *attempt, bool marks_steps)
{
	static const struct lines_events events = {on_line, on_marker};
	struct reader *reader = ARENA_ARRAY(arena, struct reader, 1);

	joblog_init(&reader->log, arena, attempt, &events);
	reader->log.lines.format = LINES_PLAIN;
	reader->marks_steps = marks_steps;
	reader->began = marks_steps ? reader->log.now : 0;
	return &reader->log;
}

struct joblog *
github_log_new(struct arena *arena, const Attempt *attempt)
{
	return new_log(arena, attempt, true);
}

struct joblog *
github_log_new_unmarked(struct arena *arena, const Attempt *attempt)
{
	return new_log(arena, attempt, false);
}
