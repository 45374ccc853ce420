/*
 * All reports together get one slice of parsing in each turn of the loop, so webhooks are not
 * delayed. Once they hold SHARED_MEMORY, the largest continues alone until it is answered, and the
 * others' connections are not read. Memory thus stays near that of one report, however many come.
 */
#include "worker/webhook/upload.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/role.h"
#include "common/text.h"
#include "worker/junit/junit.h"

#define UPLOADS_MAX 64
#define CONNECTIONS_SHARE 4
#define SHARED_MEMORY (8 * MIB)
#define SMALL_MEMORY (512 * KIB) /* a report that has arrived whole may always take this */

struct upload {
	TAILQ_ENTRY(upload) entry;
	struct conn *conn;
	struct arena arena;
	TestReport *report;
	submit_done *done;
	struct cases *cases;
	struct junit *junit; /* NULL before the first slice, and after the last */
	struct buf input;
	size_t taken; /* of the input */
	size_t memory;
	bool has_work, arrived;
};

static TAILQ_HEAD(, upload) uploads = TAILQ_HEAD_INITIALIZER(uploads);
static int64_t count;
static size_t memory;
static struct upload *leader;
static struct event *turn;

static void
weigh(struct upload *upload, size_t bytes)
{
	memory = memory - upload->memory + bytes;
	upload->memory = bytes;
}

static void
stop_parsing(struct upload *upload)
{
	junit_free(upload->junit);
	cases_free(upload->cases);
	buf_free(&upload->input);
	upload->junit = NULL;
	upload->cases = NULL;
	upload->has_work = false;
}

static void
on_over(struct conn *conn)
{
	struct upload *upload = conn->reader_context;

	TAILQ_REMOVE(&uploads, upload, entry);
	count--;
	if (leader == upload)
		leader = NULL;
	weigh(upload, 0);
	stop_parsing(upload);
	arena_free(&upload->arena);
	free(upload);
	base_arm(turn, 0);
}

static void
on_part(struct conn *conn)
{
	struct upload *upload = conn->reader_context;

	buf_free(&upload->input);
	upload->input = conn->request.body;
	conn->request.body = (struct buf){0};
	upload->taken = 0;
	upload->has_work = true;
	base_arm(turn, 0);
}

static const char *
describe(struct upload *upload, const struct cases_totals *totals)
{
	const struct document_faults *faults = junit_faults(upload->junit);
	size_t errors = totals->with[TEST_OUTCOME__TEST_ERROR];
	struct buf line = {0};

	buf_printf(&line,
	    "stored: %zu test%s for job %s: %zu failed, %zu error%s, %zu skipped, %zu flaky, %.3f seconds",
	    totals->tests, text_plural((int64_t)totals->tests), upload->report->job_id,
	    totals->with[TEST_OUTCOME__TEST_FAILED], errors, text_plural((int64_t)errors),
	    totals->with[TEST_OUTCOME__TEST_SKIPPED], totals->with[TEST_OUTCOME__TEST_FLAKY],
	    totals->seconds);
	if (totals->names != totals->tests)
		buf_printf(&line, "; %zu distinct name%s", totals->names,
		    text_plural((int64_t)totals->names));
	if (faults->unread_times > 0)
		buf_printf(&line,
		    "; left out %zu unclear time%s, the first on line %lu: write seconds as 1234.5",
		    faults->unread_times, text_plural((int64_t)faults->unread_times),
		    faults->first_unread_line);

	const char *text = arena_strdup(&upload->arena, line.data);

	buf_free(&line);
	return text;
}

/* Its memory counts until the reply. */
static void
hand_in(struct upload *upload)
{
	struct cases_totals totals = cases_finish(upload->cases, upload->report);
	const char *reply = describe(upload, &totals);

	stop_parsing(upload);
	if (totals.tests == 0)
		conn_reply(upload->conn, 200, "", "ignored: the report has no test cases");
	else
		submit_tests(&upload->arena, upload->report, reply, upload->done, upload->conn);
}

/* The upload may be gone afterwards. */
static void
work_on(struct upload *upload)
{
	if (upload->junit == NULL) {
		upload->cases = cases_new(&upload->arena);
		upload->junit = junit_new(upload->cases);
	}
	const struct document_faults *faults = junit_faults(upload->junit);

	upload->taken += junit_feed(upload->junit, buf_text(&upload->input) + upload->taken,
	    upload->input.length - upload->taken);

	bool drained = upload->taken == upload->input.length;

	if (drained && upload->arrived)
		junit_finish(upload->junit);
	weigh(upload, cases_memory(upload->cases) + junit_memory(upload->junit));
	if (faults->status != 0) {
		conn_reply(upload->conn, faults->status, "", faults->reason);
	} else if (drained && upload->arrived) {
		hand_in(upload);
	} else if (drained) {
		upload->has_work = false;
		conn_resume(upload->conn);
	}
}

static struct upload *
largest(void)
{
	struct upload *upload, *found = TAILQ_FIRST(&uploads);

	TAILQ_FOREACH(upload, &uploads, entry)
		if (upload->memory > found->memory)
			found = upload;
	return found;
}

static bool
may_go_on(const struct upload *upload)
{
	return memory < SHARED_MEMORY || upload == leader ||
	    (upload->arrived && upload->memory < SMALL_MEMORY);
}

static void
on_turn(evutil_socket_t unused, short what, void *arg)
{
	struct upload *upload;

	if (leader == NULL && memory >= SHARED_MEMORY)
		leader = largest();
	TAILQ_FOREACH(upload, &uploads, entry)
		if (upload->has_work && may_go_on(upload))
			break;
	if (upload == NULL)
		return;
	TAILQ_REMOVE(&uploads, upload, entry);
	TAILQ_INSERT_TAIL(&uploads, upload, entry);
	work_on(upload);
	base_arm(turn, 0);
}

bool
upload_has_room(void)
{
	int64_t seats =
	    LESSER(role_config->max_connections, role_config->max_connections_per_source);

	return count == 0 || count < LESSER(seats / CONNECTIONS_SHARE, UPLOADS_MAX);
}

void
upload_begin(struct conn *conn, struct arena *arena, const Push *job, submit_done *done)
{
	static const struct conn_reader reader = {JUNIT_SLICE, on_part, on_over};
	struct upload *upload = base_calloc(1, sizeof(*upload));
	TestReport *report = arena_message(arena, &test_report__descriptor);

	report->instance = job->instance;
	report->job_id = job->job_id;
	report->receivers = job->receivers;
	report->n_receivers = job->n_receivers;
	report->system = job->system;
	report->path = job->path;
	*upload = (struct upload){.conn = conn, .arena = *arena, .report = report, .done = done};
	*arena = (struct arena){0};
	if (turn == NULL)
		turn = evtimer_new(role_loop, on_turn, NULL);
	TAILQ_INSERT_TAIL(&uploads, upload, entry);
	count++;
	conn->max_body = JUNIT_BYTES_MAX;
	conn->reader = &reader;
	conn->reader_context = upload;
}

void
upload_end(struct conn *conn)
{
	struct upload *upload = conn->reader_context;

	upload->arrived = true;
	on_part(conn);
}
