/* report, month, tests and compare: ask the analyst what made people wait, and show its answer. */
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

#include "common/log.h"
#include "common/model.h"
#include "common/text.h"
#include "common/units.h"
#include "common/view/comparison.h"
#include "common/view/month.h"
#include "common/view/tests_text.h"
#include "common/view/view.h"
#include "common/wire.h"
#include "daemon/analyst/report/report.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"
#include "daemon/ctl/consult.h"
#include "proto/report.pb-c.h"

#define DEFAULT_PERIOD (30 * MS_PER_DAY)
#define PATTERNS_MAX 64
#define CHOICE 200 /* the minimum number of findings to choose the first items from */

static const struct form {
	int option;
	void (*show)(struct buf *, const struct view *);
	void (*show_month)(struct buf *, const struct view *);
	void (*show_tests)(struct buf *, const struct tests_view *);
	uint32_t limit, ask_for;
	bool by_wait;
} forms[] = {{0, view_text, month_text, tests_text_write, 10, CHOICE, true},
    {'h', view_html, month_page, NULL, 20, CHOICE, true},
    {'j', view_json, month_json, tests_view_json, REPORT_LIMIT_MAX},
    {'c', view_csv, NULL, tests_view_csv, REPORT_LIMIT_MAX}};

static Inquiry__By
read_grouping(const char *text)
{
	for (size_t by = 0; by < COUNT(view_groupings); by++)
		if (strcmp(text, view_groupings[by]) == 0)
			return (Inquiry__By)by;
	log_fatal("--by: \"%.80s\" is not one of job, stage, step, runner_class, repo, origin, "
		  "workflow, runner and team",
	    text);
}

static void
add_origin(Inquiry *inquiry, const char *text)
{
	RunOrigin origin = view_origin(text);

	if (text[0] == '\0')
		return;
	if (origin == RUN_ORIGIN__UNTOLD)
		log_fatal("--origin: \"%.80s\" is not one of " VIEW_ORIGINS, text);
	for (size_t i = 0; i < inquiry->n_origins; i++)
		if (inquiry->origins[i] == origin)
			return;
	inquiry->origins[inquiry->n_origins++] = origin;
}

static uint32_t
read_limit(const char *text)
{
	int64_t limit;

	if (!units_integer(text, &limit) || limit < 1 || limit > REPORT_LIMIT_MAX)
		log_fatal(
		    "--limit: \"%.80s\" is not a number from 1 to %d", text, REPORT_LIMIT_MAX);
	return (uint32_t)limit;
}

static char *
read_name(const char *option, char *text, size_t most)
{
	if (strlen(text) > most || !text_is_utf8(text))
		log_fatal("%s: expected at most %zu bytes of UTF-8", option, most);
	return text;
}

static void
add_pattern(const char *option, char **patterns, size_t *count, char *text)
{
	if (*count == PATTERNS_MAX)
		log_fatal("%s may be given at most %d times%s", option, PATTERNS_MAX,
		    strcmp(option, "--team") != 0 ? "; a pattern such as 'a*' matches many" : "");
	if (text[0] != '\0') /* as from a script's unset variable: no filter */
		patterns[(*count)++] = read_name(option, text, MODEL_NAME_MAX);
}

static void
set_month(Inquiry *inquiry, const char *month, bool has_period)
{
	if (has_period)
		log_fatal("--month replaces --since and --until; give only one of the two");
	if (!units_month(month, &inquiry->since, &inquiry->until))
		log_fatal("--month: \"%.80s\" is not a month such as 2026-07", month);
}

static void
set_period(Inquiry *inquiry, const char *since, const char *until)
{
	if (until != NULL)
		inquiry->until = client_until(until);

	int64_t end = until != NULL ? LESSER(inquiry->until, base_wall_ms()) : base_wall_ms();

	inquiry->since = since != NULL ? client_since(since) : GREATER(end - DEFAULT_PERIOD, 0);
	if (until != NULL && inquiry->until < inquiry->since)
		log_fatal("--until (%s) is before --since (%s)", text_time(inquiry->until).text,
		    text_time(inquiry->since).text);
}

static const struct form *
read_form(const struct form *chosen, int option)
{
	for (const struct form *form = forms; form < forms + COUNT(forms); form++)
		if (form->option == option && (chosen == forms || chosen == form))
			return form;
	commands_usage();
}

/* `tests` is NULL unless that is the command. */
static const struct form *
read_options(struct arena *arena, Inquiry *inquiry, TestsInquiry *tests, int argc, char *argv[])
{
	static const struct option options[] = {{"repo", required_argument, NULL, 'r'},
	    {"job", required_argument, NULL, 'n'}, {"branch", required_argument, NULL, 'b'},
	    {"since", required_argument, NULL, 's'}, {"until", required_argument, NULL, 'u'},
	    {"by", required_argument, NULL, 'g'}, {"limit", required_argument, NULL, 'l'},
	    {"origin", required_argument, NULL, 'o'}, {"workflow", required_argument, NULL, 'w'},
	    {"json", no_argument, NULL, 'j'}, {"html", no_argument, NULL, 'h'},
	    {"csv", no_argument, NULL, 'c'}, {"team", required_argument, NULL, 't'},
	    {"month", required_argument, NULL, 'm'}, {"name", required_argument, NULL, 'N'},
	    {"suite", required_argument, NULL, 'S'}, {0}};
	const struct form *form = forms;
	const char *since = NULL, *until = NULL, *month = NULL;

	inquiry->repos = ARENA_ARRAY(arena, char *, PATTERNS_MAX);
	inquiry->teams = ARENA_ARRAY(arena, char *, PATTERNS_MAX);
	inquiry->jobs = ARENA_ARRAY(arena, char *, PATTERNS_MAX);
	inquiry->workflows = ARENA_ARRAY(arena, char *, PATTERNS_MAX);
	inquiry->origins = ARENA_ARRAY(arena, RunOrigin, COUNT(view_origins));
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'r')
			add_pattern("--repo", inquiry->repos, &inquiry->n_repos, optarg);
		else if (option == 't')
			add_pattern("--team", inquiry->teams, &inquiry->n_teams, optarg);
		else if (option == 'n')
			add_pattern("--job", inquiry->jobs, &inquiry->n_jobs, optarg);
		else if (option == 'w')
			add_pattern(
			    "--workflow", inquiry->workflows, &inquiry->n_workflows, optarg);
		else if (option == 'o')
			add_origin(inquiry, optarg);
		else if (option == 'b' && inquiry->branch[0] != '\0')
			log_fatal("--branch may be given only once; leave it out for all branches");
		else if (option == 'b')
			inquiry->branch = read_name("--branch", optarg, MODEL_NAME_MAX);
		else if (option == 's')
			since = optarg;
		else if (option == 'u')
			until = optarg;
		else if (option == 'm')
			month = optarg;
		else if (option == 'N' && tests != NULL)
			tests->name = read_name("--name", optarg, WIRE_TEST_NAME_MAX);
		else if (option == 'S' && tests != NULL)
			tests->suite = read_name("--suite", optarg, WIRE_TEST_NAME_MAX);
		else if (option == 'g' && tests == NULL)
			inquiry->by = read_grouping(optarg);
		else if (option == 'l')
			inquiry->limit = read_limit(optarg);
		else
			form = read_form(form, option);
	}
	if (optind != argc)
		commands_usage();
	if (month != NULL)
		set_month(inquiry, month, since != NULL || until != NULL);
	else
		set_period(inquiry, since, until);
	return form;
}

static struct view
ask_month(struct client *client, struct view view)
{
	const Month *month =
	    consult_analyst(client, QUESTION_MONTH, view.inquiry, &month__descriptor);

	if (!month_can_show(month))
		log_fatal("the daemon's answer is malformed");
	return month_view(view, month);
}

int
commands_month(struct client *client, int argc, char *argv[])
{
	Inquiry inquiry = INQUIRY__INIT;
	const struct form *form = read_options(&client->arena, &inquiry, NULL, argc, argv);
	struct buf out = {0};

	if (form->show_month == NULL ||
	    (inquiry.by != INQUIRY__BY__JOB && inquiry.by != INQUIRY__BY__REPO &&
		inquiry.by != INQUIRY__BY__TEAM))
		commands_usage();
	if (inquiry.limit == 0)
		inquiry.limit = GREATER(form->limit, MONTH_ROWS);

	struct view view =
	    ask_month(client, (struct view){&client->arena, &inquiry, .limit = inquiry.limit});

	form->show_month(&out, &view);
	client_print(&out);
	buf_free(&out);
	return 0;
}

int
commands_report(struct client *client, int argc, char *argv[])
{
	Inquiry inquiry = INQUIRY__INIT;
	const struct form *form = read_options(&client->arena, &inquiry, NULL, argc, argv);
	struct view view = {&client->arena, &inquiry};
	struct buf out = {0}, opening = {0};

	view.limit = inquiry.limit != 0 ? inquiry.limit : form->limit;
	inquiry.limit = GREATER((uint32_t)view.limit, form->ask_for);
	inquiry.by_wait = form->by_wait;
	view.report = consult_analyst(client, QUESTION_REPORT, &inquiry, &report__descriptor);
	if (!view_can_show(view.report))
		log_fatal("the daemon's report is malformed");
	if (form->show == view_html && view.report->pipelines > 0) {
		struct view month = ask_month(client, view);

		month_html(&opening, &month);
		view.opening = &opening;
	}
	form->show(&out, &view);
	client_print(&out);
	buf_free(&out);
	if (form->show == view_csv && view.report->rows_left_out > 0)
		log_warn("%" PRId64 " more rows were left out; see --limit and --repo",
		    view.report->rows_left_out);
	return 0;
}

int
commands_tests(struct client *client, int argc, char *argv[])
{
	Inquiry filters = INQUIRY__INIT;
	TestsInquiry asked = TESTS_INQUIRY__INIT;
	const struct form *form = read_options(&client->arena, &filters, &asked, argc, argv);
	struct buf out = {0};

	if (form->show_tests == NULL || (asked.suite[0] != '\0' && asked.name[0] == '\0'))
		commands_usage();
	if (filters.limit == 0)
		filters.limit = form->limit;
	asked.filters = &filters;

	const Tests *tests = consult_analyst(client, QUESTION_TESTS, &asked, &tests__descriptor);

	if (!tests_view_can_show(tests))
		log_fatal("the daemon's answer is malformed");

	struct tests_view shown = tests_view_make(&client->arena, NULL, &asked, tests);

	form->show_tests(&out, &shown);
	client_print(&out);
	buf_free(&out);
	if (form != forms && asked.name[0] == '\0' && tests->known > (int64_t)tests->n_tests)
		log_warn("%" PRId64 " more tests were left out; see --limit, --repo and --job",
		    tests->known - (int64_t)tests->n_tests);
	return 0;
}

static void
check_value(const char *option, const char *fault)
{
	if (fault != NULL)
		log_fatal("%s: \"%.80s\" %s", option, optarg, fault);
}

int
commands_compare(struct client *client, int argc, char *argv[])
{
	static const struct option options[] = {{"repo", required_argument, NULL, 'r'},
	    {"at", required_argument, NULL, 'a'}, {"window", required_argument, NULL, 'w'},
	    {"team", required_argument, NULL, 't'}, {"json", no_argument, NULL, 'j'}, {0}};
	char *repos[PATTERNS_MAX], *teams[PATTERNS_MAX];
	CompareInquiry inquiry = COMPARE_INQUIRY__INIT;
	struct buf out = {0};
	bool wants_json = false;

	inquiry.repos = repos;
	inquiry.teams = teams;
	inquiry.window = WIRE_WINDOW_DAYS * MS_PER_DAY;
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'r')
			add_pattern("--repo", repos, &inquiry.n_repos, optarg);
		else if (option == 't')
			add_pattern("--team", teams, &inquiry.n_teams, optarg);
		else if (option == 'a' && (inquiry.at != 0 || inquiry.commit[0] != '\0'))
			log_fatal("--at may be given only once");
		else if (option == 'a')
			check_value("--at", comparison_read_at(&inquiry, optarg));
		else if (option == 'w')
			check_value("--window", comparison_read_window(&inquiry, optarg));
		else if (option == 'j')
			wants_json = true;
		else
			commands_usage();
	}
	if (optind != argc || inquiry.n_repos + inquiry.n_teams == 0)
		commands_usage();

	const Comparison *comparison =
	    consult_analyst(client, QUESTION_COMPARE, &inquiry, &comparison__descriptor);

	if (!view_can_show_comparison(comparison))
		log_fatal("the daemon's comparison is malformed");
	if (comparison->fault[0] != '\0')
		log_fatal("%s", comparison->fault);
	if (wants_json)
		comparison_json(&out, comparison);
	else
		comparison_text(&out, &client->arena, comparison);
	client_print(&out);
	buf_free(&out);
	return 0;
}
