#include "common/view/comment.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "common/arena.h"
#include "common/text.h"
#include "common/view/site.h"

#define NAME_SHOWN 120 /* bytes */
#define SHA_SHOWN 8

/*
 * Users' text goes nowhere but into a code span, where neither system looks for mentions,
 * references, links or HTML. Only a backtick, a table's bar or a line's end could end a span, so
 * none is let through. Then no line can begin with a slash either, as a quick action must.
 */
static void
put_code(struct buf *out, const char *text)
{
	struct buf visible = {0};

	text_visible(&visible, text);
	buf_puts(out, text[0] != '\0' ? "`" : "`?");
	for (const char *c = buf_text(&visible); *c != '\0'; c++) {
		if (*c == '|')
			buf_puts(out, "¦");
		else
			buf_add(out, *c == '`' ? "'" : c, 1);
	}
	buf_puts(out, "`");
	buf_free(&visible);
}

static void
put_name(struct buf *out, const char *before, const char *name)
{
	struct arena arena = {0};

	buf_puts(out, before);
	put_code(out,
	    arena_printf(&arena, "%s%s", text_clean(&arena, name, strlen(name), NAME_SHOWN),
		strlen(name) > NAME_SHOWN ? "…" : ""));
	arena_free(&arena);
}

static bool
is_known(double seconds)
{
	return isfinite(seconds) && seconds > 0;
}

static struct text_short
cell_of(double seconds)
{
	return is_known(seconds) ? text_duration(seconds) : (struct text_short){"–"};
}

static bool
missed_cache(const RemarkCause *cause)
{
	return cause->kind == REMARK_CAUSE__KIND__CACHE_MISS || cause->cache[0] != '\0';
}

static void
put_headline(struct buf *out, const Remark *remark)
{
	buf_printf(
	    out, "**This adds %s to every pipeline**", text_duration(remark->added_seconds).text);
	if (remark->n_causes > 0) {
		const RemarkCause *first = remark->causes[0];
		size_t others = remark->n_causes - 1;

		buf_puts(out, others > 0 ? ", above all in " : ", in ");
		put_name(out, first->kind == REMARK_CAUSE__KIND__NEW_JOB ? "the new job " : "",
		    first->job);
		if (first->step[0] != '\0')
			put_name(out, ", step ", first->step);
		if (missed_cache(first))
			buf_puts(out, "; its cache missed");
	}
	buf_puts(out, ".\n\n");
}

static void
put_cause(struct buf *out, const RemarkCause *cause)
{
	put_name(out, "| ", cause->job);
	buf_printf(out, " | %s | %s | %s | ", cell_of(cause->added_seconds).text,
	    cell_of(cause->seconds).text, cell_of(cause->usual_seconds).text);
	if (cause->kind == REMARK_CAUSE__KIND__NEW_JOB)
		buf_puts(out, "A new job");
	else if (cause->cache[0] != '\0')
		put_name(out, "A miss of the cache ", cause->cache);
	else
		buf_puts(out, missed_cache(cause) ? "A cache miss" : "Slower");
	if (cause->step[0] != '\0')
		put_name(out, ", in step ", cause->step);
	buf_puts(out, " |\n");
}

static void
put_basis(struct buf *out, const Remark *remark)
{
	put_name(out, "Judged by pipeline ", remark->pipeline_id);
	if (strspn(remark->sha, "0123456789abcdef") >= SHA_SHOWN)
		buf_printf(out, " of commit `%.*s`", SHA_SHOWN, remark->sha);
	if (is_known(remark->wait_seconds))
		buf_printf(out, ", which took %s", text_duration(remark->wait_seconds).text);
	if (remark->compared > 0) {
		buf_printf(out, ", against %u pipeline%s", remark->compared,
		    text_plural(remark->compared));
		if (remark->beside_requests)
			buf_puts(out, " of other merge requests");
		else if (remark->default_branch[0] != '\0')
			put_name(out, " of ", remark->default_branch);
	}
	buf_puts(out, ".");
	if (is_known(remark->usual_seconds))
		buf_printf(out, " The usual is %s.", text_duration(remark->usual_seconds).text);
}

static void
put_link(struct buf *out, const Remark *remark, const char *web_url)
{
	struct arena arena = {0};
	const struct site site = {.arena = &arena};

	if (web_url[0] != '\0') {
		buf_printf(out, " [See the comparison](%s%s).", web_url,
		    site_pipeline(&site, remark->instance, remark->repo, remark->pipeline_id));
	} else {
		buf_puts(out, " For the comparison, run ");
		put_code(out,
		    arena_printf(&arena, "pipetracectl show --server %s %s", remark->instance,
			remark->pipeline_id));
		buf_puts(out, ".");
	}
	arena_free(&arena);
}

void
comment_write(struct buf *out, const Remark *remark, const char *web_url)
{
	buf_puts(out, COMMENT_MARKER "\n\n");
	if (remark->gone)
		buf_puts(out,
		    "**The slowdown is gone.** An earlier pipeline here was slower than usual, and "
		    "the latest is not.\n\n");
	else
		put_headline(out, remark);
	if (!remark->gone && remark->n_causes > 0) {
		buf_puts(out, "| Job | Adds | Took | Usual | Why |\n|---|--:|--:|--:|---|\n");
		for (size_t i = 0; i < remark->n_causes; i++)
			put_cause(out, remark->causes[i]);
		buf_puts(out, "\n");
	}
	put_basis(out, remark);
	put_link(out, remark, web_url);
	buf_puts(out, "\n\n_pipetrace edits this comment as pipelines finish._");
}
