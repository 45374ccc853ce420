#include "common/view/site.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "common/text.h"
#include "common/units.h"
#include "common/view/page.h"

struct parameter {
	const char *name, *value;
};

#define PARAMETERS 13
#define FIELDS 5 /* the last parameters, which the form shows */
#define MONTHS 4 /* that are offered, up to the present one */
#define DATES 2 /* the first of those */

static bool
is_given(const char *value)
{
	return value != NULL && value[0] != '\0';
}

static void
list_parameters(const struct site *site, struct parameter all[PARAMETERS])
{
	const struct parameter list[PARAMETERS] = {{"id", site->id}, {"repo", site->repo},
	    {"job", site->job}, {"child", site->child}, {"suite", site->suite},
	    {"name", site->test}, {"server", site->server}, {"by", site->by},
	    {"since", site->since}, {"until", site->until}, {"branch", site->branch},
	    {"workflow", site->workflow}, {"origin", site->origin}};

	memcpy(all, list, sizeof(list));
}

static void
add_parameter(struct buf *address, const char *name, const char *value)
{
	if (!is_given(value))
		return;
	buf_printf(address, "%c%s=", strchr(buf_text(address), '?') != NULL ? '&' : '?', name);
	for (const unsigned char *c = (const unsigned char *)value; *c != '\0'; c++)
		buf_printf(address,
		    (*c < 0x80 && isalnum(*c)) || strchr("-._/", *c) != NULL ? "%c" : "%%%02X", *c);
}

static const char *
address_of(const struct site *site)
{
	struct parameter all[PARAMETERS];
	struct buf text = {0};

	list_parameters(site, all);
	buf_puts(&text, site->path);
	for (const struct parameter *each = all; each < all + PARAMETERS; each++)
		add_parameter(&text, each->name, each->value);
	for (size_t i = 0; i < site->n_teams; i++)
		add_parameter(&text, "team", site->teams[i]);

	const char *address = arena_strdup(site->arena, buf_text(&text));

	buf_free(&text);
	return address;
}

static const char *
link_to(const struct site *from, struct site to)
{
	to.arena = from->arena;
	to.since = from->since;
	to.until = from->until;
	to.branch = from->branch;
	to.workflow = from->workflow;
	to.origin = from->origin;
	to.teams = from->teams;
	to.n_teams = from->n_teams;
	return address_of(&to);
}

const char *
site_page(const struct site *site, const char *path)
{
	return link_to(site, (struct site){.path = path});
}

const char *
site_team(const struct site *site, const char *team)
{
	struct site narrowed = *site;

	narrowed.teams = (char *const *)&team;
	narrowed.n_teams = 1;
	return link_to(&narrowed, (struct site){.path = "/", .server = site->server});
}

const char *
site_project(const struct site *site, const char *server, const char *repo)
{
	return link_to(site, (struct site){.path = "/project", .server = server, .repo = repo});
}

const char *
site_child_job(const struct site *site, const char *server, const char *repo, const char *child,
    const char *job)
{
	return link_to(site,
	    (struct site){
		.path = "/job", .server = server, .repo = repo, .job = job, .child = child});
}

const char *
site_runners(const struct site *site, const char *server, const char *repo)
{
	return link_to(site, (struct site){.path = "/runners", .server = server, .repo = repo});
}

const char *
site_finding(const struct site *site, const char *server, const char *repo, const char *id)
{
	return link_to(
	    site, (struct site){.path = "/finding", .server = server, .repo = repo, .id = id});
}

const char *
site_pipeline(const struct site *site, const char *server, const char *repo, const char *id)
{
	return link_to(
	    site, (struct site){.path = "/pipeline", .server = server, .repo = repo, .id = id});
}

const char *
site_tests(const struct site *site, const char *server, const char *repo, const char *child,
    const char *job)
{
	return link_to(site,
	    (struct site){
		.path = "/tests", .server = server, .repo = repo, .job = job, .child = child});
}

const char *
site_test(const struct site *site, const char *server, const char *repo, const char *suite,
    const char *name)
{
	return link_to(site,
	    (struct site){
		.path = "/test", .server = server, .repo = repo, .suite = suite, .test = name});
}

const char *
site_csv(const struct site *site)
{
	const char *address = address_of(site);

	return arena_printf(
	    site->arena, "%s%cformat=csv", address, strchr(address, '?') != NULL ? '&' : '?');
}

const char *
site_trace(const struct site *site, const char *trace_id)
{
	static const char slot[] = "{trace_id}";
	const char *url = site->trace_url, *at = is_given(url) ? strstr(url, slot) : NULL;

	if (at == NULL || !is_given(trace_id))
		return "";
	return arena_printf(
	    site->arena, "%.*s%s%s", (int)(at - url), url, trace_id, at + strlen(slot));
}

void
site_link(struct buf *out, const char *address, const char *label)
{
	page_put(out, "<a href=\"%s\">%s</a>", address, label);
}

static void
show_tab(struct buf *out, const char *address, const char *label, bool current)
{
	if (current)
		page_put(out, "<a href=\"%s\" aria-current=\"true\">%s</a>", address, label);
	else
		site_link(out, address, label);
}

/* A project's overview is its own page. */
static void
show_header(struct buf *out, const struct site *site)
{
	const struct parameter tabs[] = {{"Overview", is_given(site->repo) ? "/project" : "/"},
	    {"Live", "/live"}, {"Tests", "/tests"}, {"Runners", "/runners"}, {"Month", "/month"}};

	page_put(out,
	    "<a class=\"skip\" href=\"#main\">Skip to the contents</a>"
	    "<header class=\"top\"><b>pipetrace</b><nav class=\"tabs\" aria-label=\"Pages\">");
	for (size_t i = 0; i < COUNT(tabs); i++)
		show_tab(out,
		    link_to(site,
			(struct site){
			    .path = tabs[i].value, .server = site->server, .repo = site->repo}),
		    tabs[i].name, strcmp(site->path, tabs[i].value) == 0);
	page_put(out,
	    "</nav><form action=\"/pipeline\" role=\"search\"><input name=\"id\" required "
	    "aria-label=\"Pipeline, job or merge request\" value=\"%s\" "
	    "placeholder=\"Paste a pipeline or merge request URL\"><button>Show</button></form>"
	    "</header>\n",
	    is_given(site->pasted) ? site->pasted : "");
}

/* The tabs keep the chosen project, server and teams, so these links are how to clear them. */
static void
show_crumbs(struct buf *out, const struct site *site)
{
	bool has_all = strcmp(site->path, "/live") == 0 || strcmp(site->path, "/runners") == 0 ||
	    strcmp(site->path, "/month") == 0 || strcmp(site->path, "/tests") == 0;
	const struct site wider = {.path = has_all ? site->path : "/"};
	struct site everyone = *site;

	if (!is_given(site->repo) && !is_given(site->server) && site->n_teams == 0)
		return;
	everyone.n_teams = 0;
	page_put(out, "<p class=\"crumb\"><a class=\"all\" href=\"%s\">All projects</a> /",
	    link_to(&everyone, wider));
	for (size_t i = 0; i < site->n_teams; i++)
		page_put(out, " <a href=\"%s\">%s</a>%s", link_to(site, wider), site->teams[i],
		    i + 1 < site->n_teams ? "," : " /");
	if (!is_given(site->repo) && is_given(site->server))
		page_put(out, " %s /", site->server);
	else if (is_given(site->repo) && strcmp(site->path, "/project") != 0)
		page_put(out, " <a href=\"%s\">%s</a> /",
		    site_project(site, site->server, site->repo), site->repo);
	page_put(out, "</p>");
}

/* "1w" is the same period as "7d". */
static bool
is_period(const struct site *site, const char *since)
{
	int64_t asked, offered;

	return !is_given(site->until) &&
	    units_duration_ms(is_given(site->since) ? site->since : "30d", &asked) &&
	    units_duration_ms(since, &offered) && asked == offered;
}

/* A project is in one team, so its pages offer no other. */
static bool
offers_teams(const struct site *site)
{
	return site->n_known_teams > 0 && !is_given(site->repo) && !is_given(site->id);
}

static void
show_team_choice(struct buf *out, const struct site *site, const char *chosen)
{
	if (!offers_teams(site)) {
		page_put(out, "<input type=\"hidden\" name=\"team\" value=\"%s\">", chosen);
		return;
	}
	page_put(out, "<label>team <select name=\"team\"><option value=\"\">all");
	for (size_t i = 0; i < site->n_known_teams; i++) {
		const char *name = site->known_teams[i]->name;

		page_put(out, "<option value=\"%s\"%s>%s", name,
		    strcmp(name, chosen) == 0 ? " selected" : "", name);
	}
	page_put(out, "</select></label>");
}

static void
show_periods(struct buf *out, const struct site *site)
{
	static const struct parameter periods[] = {{"Day", "1d"}, {"Week", "7d"},
	    {"30 days", "30d"}, {"90 days", "90d"}, {"Year", "365d"}};

	page_put(out, "<nav class=\"tabs\" aria-label=\"Period\">");
	for (size_t i = 0; i < COUNT(periods); i++) {
		struct site other = *site;

		other.since = periods[i].value;
		other.until = NULL;
		show_tab(out, address_of(&other), periods[i].name, is_period(site, other.since));
	}
	page_put(out, "</nav>");
}

static void
show_months(struct buf *out, const struct site *site)
{
	time_t now = (time_t)(base_wall_ms() / 1000);
	struct tm today;
	struct site other = *site;

	gmtime_r(&now, &today);
	page_put(out, "<nav class=\"tabs\" aria-label=\"Period\">");
	for (int back = MONTHS - 1; back >= 0; back--) {
		struct tm first = {.tm_year = today.tm_year,
			      .tm_mon = today.tm_mon - back,
			      .tm_mday = 1},
			  last = {
			      .tm_year = today.tm_year, .tm_mon = first.tm_mon + 1, .tm_mday = 0};
		char name[16];

		other.since = arena_printf(
		    site->arena, "%.10s", text_time(1000 * (int64_t)timegm(&first)).text);
		other.until = arena_printf(
		    site->arena, "%.10s", text_time(1000 * (int64_t)timegm(&last)).text);
		strftime(name, sizeof(name), "%b", &first);
		show_tab(out, address_of(&other), name,
		    is_given(site->since) && is_given(site->until) &&
			strcmp(site->since, other.since) == 0 &&
			strcmp(site->until, other.until) == 0);
	}
	other.since = "30d";
	other.until = NULL;
	show_tab(out, address_of(&other), "30 days", is_period(site, other.since));
	page_put(out, "</nav>");
}

static void
show_choices(struct buf *out, const struct site *site)
{
	struct parameter all[PARAMETERS];

	page_put(out, "<form class=\"choices\" action=\"%s\">", site->path);
	if (!site->timeless)
		(strcmp(site->path, "/month") == 0 ? show_months : show_periods)(out, site);
	for (size_t i = 0; i < GREATER(site->n_teams, (size_t)offers_teams(site)); i++)
		show_team_choice(out, site, i < site->n_teams ? site->teams[i] : "");
	list_parameters(site, all);
	for (size_t i = 0; i < PARAMETERS; i++) {
		const char *name = all[i].name, *value = is_given(all[i].value) ? all[i].value : "";

		if (i >= PARAMETERS - FIELDS && !site->timeless)
			page_put(out,
			    "<label>%s <input name=\"%s\" placeholder=\"%s\" value=\"%s\"></label>",
			    name, name, i >= PARAMETERS - FIELDS + DATES ? "all" : "YYYY-MM-DD",
			    value);
		else if (value[0] != '\0')
			page_put(
			    out, "<input type=\"hidden\" name=\"%s\" value=\"%s\">", name, value);
	}
	page_put(out, "<button>Apply</button></form>\n");
}

static const char *
address_with(const struct site *site, const char *flag)
{
	return arena_printf(site->arena, "%s?%s%s%s=1", site->path,
	    is_given(site->query) ? site->query : "", is_given(site->query) ? "&" : "", flag);
}

/*
 * Only a frame refreshes, so that the rest keeps what is typed and the focus. A client without
 * frames reads the contents that the element holds.
 */
static void
show_frame(struct buf *out, const struct site *site, const char *title, struct buf *contents)
{
	page_put(out, "<iframe src=\"%s\" title=\"%s\">", address_with(site, "framed"), title);
	page_markup(out, contents);
	page_put(out, "</iframe>");
}

static void
show_main(struct buf *out, const struct site *site, const char *title, struct buf *contents)
{
	bool refreshes = site->refresh > 0 && !site->paused;

	page_put(out, "<main id=\"main\">");
	show_crumbs(out, site);
	page_put(out, "<div class=\"title\"><h1>%s</h1>", title);
	if (refreshes)
		page_put(out, "<small>Refreshes every %u seconds. <a href=\"%s\">Pause</a></small>",
		    site->refresh, address_with(site, "paused"));
	else if (site->refresh > 0)
		page_put(out, "<small>Paused. <a href=\"%s\">Resume</a></small>", address_of(site));
	page_put(out, "</div>\n");
	if (!site->timeless || (strcmp(site->path, "/live") == 0 && offers_teams(site)))
		show_choices(out, site);
	if (refreshes)
		show_frame(out, site, title, contents);
	else
		page_markup(out, contents);
	page_put(out, "</main>");
}

void
site_wrap(struct buf *page, const struct site *site, const char *title)
{
	struct page_frame frame = {.title = arena_printf(site->arena, "%s · pipetrace", title)};

	if (site->framed) {
		frame.class = "framed";
		frame.framed = true;
		frame.refresh = site->refresh;
	} else {
		struct buf contents = *page;

		*page = (struct buf){0};
		show_header(page, site);
		show_main(page, site, title, &contents);
		frame.holds_frame = site->refresh > 0 && !site->paused;
		frame.class = frame.holds_frame ? "site watching" : "site";
	}
	page_wrap(page, &frame);
}
