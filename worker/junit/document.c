#include "worker/junit/document.h"

#include <expat.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buf.h"
#include "worker/junit/seconds.h"

#define DEPTH_MAX 100
#define EXPAT_MEMORY_MAX (24 * MIB) /* it may take six times the size of an unfinished tag */

/* What a <testcase> has been seen to hold. Later ones take precedence. */
enum sign { SIGN_NONE, SIGN_FLAKY, SIGN_SKIPPED, SIGN_NOT_PASSED, SIGN_ERROR, SIGN_FAILURE };

struct word {
	const char *text;
	enum sign sign;
};

static const struct word children[] = {{"failure", SIGN_FAILURE}, {"error", SIGN_ERROR},
    {"rerunFailure", SIGN_NOT_PASSED}, {"rerunError", SIGN_NOT_PASSED}, {"skipped", SIGN_SKIPPED},
    {"flakyFailure", SIGN_FLAKY}, {"flakyError", SIGN_FLAKY}, {0}};

/* CTest and GoogleTest report a disabled test by its status alone. */
static const struct word statuses[] = {{"disabled", SIGN_SKIPPED}, {"notrun", SIGN_SKIPPED},
    {"skipped", SIGN_SKIPPED}, {"fail", SIGN_NOT_PASSED}, {"failed", SIGN_NOT_PASSED}, {0}};

static const TestOutcome outcomes[] = {[SIGN_NONE] = TEST_OUTCOME__TEST_PASSED,
    [SIGN_FLAKY] = TEST_OUTCOME__TEST_FLAKY,
    [SIGN_SKIPPED] = TEST_OUTCOME__TEST_SKIPPED,
    [SIGN_NOT_PASSED] = TEST_OUTCOME__TEST_FAILED,
    [SIGN_ERROR] = TEST_OUTCOME__TEST_ERROR,
    [SIGN_FAILURE] = TEST_OUTCOME__TEST_FAILED};

struct suite {
	struct buf name;
	long declared; /* its count of tests, or 0 */
	bool by_pytest, by_go;
};

struct document {
	XML_Parser parser;
	struct cases *cases;
	struct document_faults *faults;
	size_t memory; /* Expat's */
	size_t fed;
	int depth, ignored_depth; /* nothing counts below the latter, unless it is 0 */
	char decimal_mark;
	struct suite suites[DEPTH_MAX + 1]; /* the open ones, from 1 on */
	int n_suites;

	/* The open test case: */
	int case_depth; /* 0 for none */
	struct buf classname, name;
	enum sign sign;
	double seconds;
};

/* Expat keeps each name of an element or attribute, so its memory needs a bound of its own. */
struct block {
	size_t size;
	alignas(max_align_t) char data[];
};

static struct document *running; /* its allocator gets no context */

static struct block *
block_of(void *data)
{
	return data != NULL ? (struct block *)((char *)data - offsetof(struct block, data)) : NULL;
}

static void *
metered_realloc(void *old, size_t size)
{
	struct block *block = block_of(old);
	size_t others = running->memory - (block != NULL ? block->size : 0);

	if (size > EXPAT_MEMORY_MAX - others)
		return NULL;
	block = base_realloc(block, sizeof(*block) + size);
	block->size = size;
	running->memory = others + size;
	return block->data;
}

static void *
metered_malloc(size_t size)
{
	return metered_realloc(NULL, size);
}

static void
metered_free(void *data)
{
	if (data != NULL)
		running->memory -= block_of(data)->size;
	free(block_of(data));
}

/* The reason never quotes the report, whose text may hold a secret. */
static void
refuse(struct document *document, int status, const char *reason)
{
	if (document->faults->status != 0)
		return;
	document->faults->status = status;
	snprintf(document->faults->reason, sizeof(document->faults->reason), "line %lu: %s",
	    (unsigned long)XML_GetCurrentLineNumber(document->parser), reason);
	XML_StopParser(document->parser, XML_FALSE);
}

static bool
is(const char *text, const char *wanted)
{
	return strcmp(text, wanted) == 0;
}

static const char *
without_prefix(const char *element)
{
	const char *colon = strchr(element, ':');

	return colon != NULL ? colon + 1 : element;
}

/* "" if absent. */
static const char *
attribute(const char **attributes, const char *name)
{
	for (; attributes[0] != NULL; attributes += 2)
		if (is(attributes[0], name))
			return attributes[1];
	return "";
}

static enum sign
sign_of(const struct word *words, const char *text)
{
	while (words->text != NULL && !is(words->text, text))
		words++;
	return words->sign;
}

/*
 * A repeated name is a rerun only where the tool gives no two tests one name: Go and pytest.
 * pytest-rerunfailures leaves each failure that it reran as a blank case, which the suite's count
 * leaves out. With xdist's --dist=each, pytest counts every test twice or more.
 */
static enum cases_repeat
meaning_of_repeats(const struct document *document)
{
	const struct suite *suite = &document->suites[document->n_suites];
	size_t names, cases = cases_in_suite(document->cases, &names),
		      declared = (size_t)GREATER(suite->declared, 0);

	if (suite->by_go)
		return CASES_RERUNS;
	return suite->by_pytest && declared >= names && declared < cases && declared < 2 * names
	    ? CASES_BLANK_RERUNS
	    : CASES_NAMESAKES;
}

static void
begin_suite(struct document *document, const char **attributes)
{
	const char *name = attribute(attributes, "name");
	struct suite *suite = &document->suites[document->n_suites + 1];
	double unused;

	cases_end_suite(document->cases, CASES_NAMESAKES);
	suite->by_go = false;
	suite->by_pytest = is(name, "pytest") || is(buf_text(&suite[-1].name), "pytest tests");
	suite->declared = strtol(attribute(attributes, "tests"), NULL, 10);
	buf_free(&suite->name);
	buf_add(&suite->name, name, strnlen(name, 4 * KIB));
	document->n_suites++;
	seconds_read(attribute(attributes, "time"), &document->decimal_mark, &unused);
}

static void
begin_case(struct document *document, const char **attributes)
{
	const char *time = attribute(attributes, "time");

	document->case_depth = document->depth;
	document->classname.length = document->name.length = 0;
	buf_puts(&document->classname, attribute(attributes, "classname"));
	buf_puts(&document->name, attribute(attributes, "name"));
	document->sign = sign_of(statuses, attribute(attributes, "status"));
	document->seconds = -1;
	if (time[0] != '\0' && !seconds_read(time, &document->decimal_mark, &document->seconds) &&
	    document->faults->unread_times++ == 0)
		document->faults->first_unread_line = XML_GetCurrentLineNumber(document->parser);
}

static void
end_case(struct document *document)
{
	const struct buf *suite = document->classname.length > 0
	    ? &document->classname
	    : &document->suites[document->n_suites].name;
	const char *limit = cases_add(document->cases, buf_text(suite), buf_text(&document->name),
	    outcomes[document->sign], document->seconds);

	document->case_depth = 0;
	if (limit != NULL)
		refuse(document, 413, limit);
}

static bool
is_suite(const char *element)
{
	return is(element, "testsuite") || is(element, "testsuites");
}

static void
on_start(void *context, const char *element, const char **attributes)
{
	struct document *document = context;

	element = without_prefix(element);
	if (++document->depth > DEPTH_MAX)
		refuse(document, 413, "elements are nested more than 100 deep");
	if (document->faults->status != 0 || document->ignored_depth != 0)
		return;
	if (document->case_depth != 0) {
		enum sign sign = sign_of(children, element);

		if (is(element, "testcase") || is_suite(element))
			refuse(document, 400, "a <testcase> holds further tests");
		document->sign = GREATER(document->sign, sign);
		document->ignored_depth = document->depth;
	} else if (is_suite(element)) {
		begin_suite(document, attributes);
	} else if (document->depth == 1) {
		refuse(
		    document, 400, "not JUnit XML, which begins with <testsuites> or <testsuite>");
	} else if (is(element, "testcase")) {
		begin_case(document, attributes);
	} else if (is(element, "property") && is(attribute(attributes, "name"), "go.version")) {
		document->suites[document->n_suites].by_go = true;
	} else if (is(element, "system-out") || is(element, "system-err")) {
		document->ignored_depth = document->depth;
	}
}

static void
on_end(void *context, const char *element)
{
	struct document *document = context;
	int depth = document->depth--;

	if (document->faults->status != 0)
		return;
	if (document->ignored_depth != 0) {
		if (depth == document->ignored_depth)
			document->ignored_depth = 0;
	} else if (depth == document->case_depth) {
		end_case(document);
	} else if (is_suite(without_prefix(element))) {
		cases_end_suite(document->cases, meaning_of_repeats(document));
		document->n_suites--;
	}
}

static void
on_doctype(void *context, const char *name, const char *system, const char *public, int has_subset)
{
	refuse(context, 400, "a report may not have a DOCTYPE");
}

struct document *
document_new(struct cases *cases, struct document_faults *faults)
{
	static const XML_Memory_Handling_Suite meter = {
	    metered_malloc, metered_realloc, metered_free};
	struct document *document = running = base_calloc(1, sizeof(*document));

	document->cases = cases;
	document->faults = faults;
	document->parser = XML_ParserCreate_MM(NULL, &meter, NULL);
	XML_SetUserData(document->parser, document);
	XML_SetElementHandler(document->parser, on_start, on_end);
	XML_SetStartDoctypeDeclHandler(document->parser, on_doctype);
	return document;
}

void
document_free(struct document *document)
{
	if ((running = document) == NULL)
		return;
	XML_ParserFree(document->parser);
	for (size_t i = 0; i < COUNT(document->suites); i++)
		buf_free(&document->suites[i].name);
	buf_free(&document->classname);
	buf_free(&document->name);
	free(document);
	running = NULL;
}

static void
explain(struct document *document, enum XML_Error error)
{
	bool cut = error == XML_ERROR_NO_ELEMENTS || error == XML_ERROR_UNCLOSED_TOKEN ||
	    error == XML_ERROR_PARTIAL_CHAR || error == XML_ERROR_UNCLOSED_CDATA_SECTION;

	if (error == XML_ERROR_NO_MEMORY)
		refuse(document, 413,
		    "a tag or comment is over 3 MiB, or there are too many kinds of elements");
	else if (cut)
		refuse(document, 400,
		    document->fed == 0 ? "the report is empty" : "the report is cut short");
	else if (error == XML_ERROR_INVALID_TOKEN)
		refuse(document, 400,
		    "not well-formed XML: a stray & or <, a control character, or bytes that are not "
		    "in the report's encoding");
	else if (error == XML_ERROR_JUNK_AFTER_DOC_ELEMENT)
		refuse(document, 400,
		    "more follows the report's end; join several with gzip -c, not with cat");
	else
		refuse(document, 400, XML_ErrorString(error));
}

bool
document_feed(struct document *document, const char *data, size_t size, bool last)
{
	running = document;
	document->fed += size;
	if (XML_Parse(document->parser, data, (int)size, last) != XML_STATUS_OK)
		explain(document, XML_GetErrorCode(document->parser));
	return document->faults->status == 0;
}

size_t
document_memory(const struct document *document)
{
	return document->memory + document->classname.capacity + document->name.capacity;
}
