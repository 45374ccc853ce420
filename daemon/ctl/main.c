/*
 * pipetracectl
 *
 * Holds: whatever its user holds, often root. No part of the configuration that is secret.
 * Talks to: the ledger's control socket, or a translator of its own.
 * Distrusts: their answers, and so escapes all text before it reaches the terminal.
 */
#include <event2/event.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/log.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"

static const struct command {
	const char *name;
	int (*run)(struct client *, int, char *[]);
	const char *arguments, *purpose;
} commands[] = {
    {"translate", commands_translate, "[--format tree|json|proto] FILE...",
	"show webhook bodies as traces; needs no daemon"},
    {"send", commands_send, "FILE...", "post webhook bodies to the daemon"},
    {"status", commands_status, "[--json]", "show processes, events and exporters"},
    {"report", commands_report,
	"[--repo PATTERN]... [--team NAME]... [--job PATTERN]... [--since 30d] [--until TIME]\n"
	"         [--branch NAME] [--workflow PATTERN]... [--origin ORIGIN]... [--limit N]\n"
	"         [--by job|stage|step|runner_class|runner|repo|workflow|origin|team]\n"
	"         [--month YYYY-MM] [--json | --html | --csv]",
	"show what made pipelines slow, since which commit, and what to do first"},
    {"month", commands_month,
	"[--month YYYY-MM | --since 30d [--until TIME]] [--team NAME]... [--by team|repo]\n"
	"         [--json | --html] [the other filters of report]",
	"compare a period with the one before, by team, with what was fixed and what that saved"},
    {"compare", commands_compare,
	"--team NAME... | --repo PATTERN [--at COMMIT|DATE] [--window 14d] [--json]",
	"show how the wait changed at a commit or a date, and which jobs changed it"},
    {"tests", commands_tests,
	"[--name TEST [--suite SUITE]] [--limit N] [--json | --csv] [the filters of report]",
	"show the flakiest tests, those that changed and the slowest, or the history of one"},
    {"live", commands_live, "[--repo PATTERN]... [--team NAME]... [--branch NAME] [--json]",
	"show what is queued or running now, with late jobs first"},
    {"show", commands_show, "[--server HOST] [--json] ID | URL",
	"show one pipeline against its usual times, and where the extra wait went"},
    {"backfill", commands_backfill,
	"--project PATH | --group PATH [--since 90d] [--export] [--receiver NAME]",
	"load past pipelines from a CI system's API; --export also sends their traces"},
    {"forget", commands_forget, "[--server HOST] [--yes] PATH | URL",
	"delete a project's history and series, after saying what they are"},
    {"notify", commands_notify, "--test",
	"send a sample notice to each destination, and show what each answered"},
    {"aside", commands_aside, "[--json]", "list the records that a backend refused"},
    {"requeue", commands_requeue, "[--to EXPORTER] --all | ID...", "send set-aside records again"},
    {"discard", commands_discard, "--all | ID...", "delete set-aside records"},
    {"backup", commands_backup, "FILE", "copy the database while the daemon runs"},
    {"restore", commands_restore, "FILE",
	"put a backup in the database's place, while the daemon is stopped"},
    {"reload", commands_reload, "[PID]",
	"have the daemon read its configuration again, and wait for the result"},
};

static const struct command *chosen;

static void
show_usage(FILE *to)
{
	fputs("usage: pipetracectl [-f CONFIG] COMMAND\n", to);
	for (const struct command *c = commands; c < commands + COUNT(commands); c++)
		if (chosen == NULL || chosen == c)
			fprintf(to, "  %s %s\n      %s\n", c->name, c->arguments, c->purpose);
}

void
commands_usage(void)
{
	show_usage(stderr);
	exit(1);
}

bool
commands_wants_json(int argc, char *argv[])
{
	if (argc > 2 || (argc == 2 && strcmp(argv[1], "--json") != 0))
		commands_usage();
	return argc == 2;
}

int
main(int argc, char *argv[])
{
	static const struct option options[] = {{"config", required_argument, NULL, 'f'},
	    {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {0}};
	static struct client client = {.config_path = ""};

	log_setup("pipetracectl", LOG_LEVEL_INFO, LOG_PLAIN);
	for (int option; (option = getopt_long(argc, argv, "+f:hV", options, NULL)) != -1;) {
		if (option == 'V')
			return puts("pipetracectl " VERSION) < 0;
		if (option != 'f') {
			show_usage(option == 'h' ? stdout : stderr);
			return option != 'h';
		}
		client.config_path = optarg;
	}
	for (size_t i = 0; optind < argc && i < COUNT(commands); i++)
		if (strcmp(argv[optind], commands[i].name) == 0)
			chosen = &commands[i];
	if (chosen == NULL)
		commands_usage();
	if (optind + 1 < argc && strcmp(argv[optind + 1], "--help") == 0) {
		show_usage(stdout);
		return 0;
	}

	signal(SIGPIPE, SIG_IGN);
	client.argv0 = argv[0];
	if ((client.loop = event_base_new()) == NULL)
		log_fatal("cannot make an event loop");
	argc -= optind;
	argv += optind;
	optind = 0; /* starts getopt afresh */
	return chosen->run(&client, argc, argv);
}
