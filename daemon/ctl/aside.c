/* aside, requeue and discard: the records that a backend refused. */

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/log.h"
#include "common/text.h"
#include "common/units.h"
#include "common/view/emit.h"
#include "common/wire.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"
#include "proto/wire.pb-c.h"

struct totals {
	int64_t records, spans;
};

typedef void show_item(struct buf *, const AsideList__Item *);

/* Works through a range in batches. Records that are set aside meanwhile are left out. */
static void
walk(struct client *client, uint32_t type, AsideRange range, struct totals *totals, show_item *show,
    struct buf *out)
{
	for (;;) {
		const AsideList *list = client_ask(client, type, &range, &aside_list__descriptor);

		for (size_t i = 0; i < list->n_items; i++) {
			totals->records++;
			totals->spans += list->items[i]->spans;
			if (show != NULL)
				show(out, list->items[i]);
		}
		range.last = LESSER(range.last, list->highest);
		if (list->more)
			continue;
		if (list->n_items == 0 || list->items[list->n_items - 1]->id >= range.last)
			return;
		range.first = list->items[list->n_items - 1]->id + 1;
	}
}

static void
show_text(struct buf *out, const AsideList__Item *item)
{
	if (out->length == 0)
		client_line(out, "%6s  %-20s  %6s  %9s  %s", "ID", "ARRIVED", "SPANS", "SIZE",
		    "EXPORTER: REASON");
	client_line(out, "%6" PRId64 "  %.19sZ  %6" PRId64 "  %9s  %s: %s", item->id,
	    text_time(item->arrived).text, item->spans, text_size((double)item->bytes).text,
	    item->queue, item->reason);
}

static void
show_json(struct buf *out, const AsideList__Item *item)
{
	emit_open(out, NULL, '{');
	emit_integer(out, "id", item->id);
	emit_text(out, "exporter", item->queue);
	emit_time(out, "arrived", item->arrived);
	emit_integer(out, "spans", item->spans);
	emit_integer(out, "bytes", item->bytes);
	emit_text(out, "reason", item->reason);
	emit_close(out, '}');
}

int
commands_aside(struct client *client, int argc, char *argv[])
{
	bool json = commands_wants_json(argc, argv);
	AsideRange all = ASIDE_RANGE__INIT;
	struct totals totals = {0};
	struct buf out = {0};

	all.last = INT64_MAX;
	buf_puts(&out, json ? "[" : "");
	walk(client, CONTROL_ASIDE, all, &totals, json ? show_json : show_text, &out);
	buf_puts(&out, json ? "]\n" : totals.records == 0 ? "nothing is set aside\n" : "");
	client_print(&out);
	buf_free(&out);
	return 0;
}

static int
change(struct client *client, uint32_t type, const char *done, int argc, char *argv[])
{
	static const struct option options[] = {
	    {"all", no_argument, NULL, 'a'}, {"to", required_argument, NULL, 't'}, {0}};
	AsideRange range = ASIDE_RANGE__INIT;
	struct totals totals = {0};
	bool all = false, missing = false;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'a')
			all = true;
		else if (option == 't' && type == CONTROL_REQUEUE)
			range.to = optarg;
		else
			commands_usage();
	}
	if (all == (optind < argc))
		commands_usage();
	for (int i = optind; i < argc; i++)
		if (!units_integer(argv[i], &range.first))
			log_fatal("\"%s\" is not an id that \"pipetracectl aside\" lists", argv[i]);
	range.last = INT64_MAX;
	if (all)
		walk(client, type, range, &totals, NULL, NULL);
	for (int i = optind; i < argc; i++) {
		int64_t before = totals.records;

		units_integer(argv[i], &range.first);
		range.last = range.first;
		walk(client, type, range, &totals, NULL, NULL);
		if (totals.records == before)
			log_error("no record %s is set aside", argv[i]);
		missing |= totals.records == before;
	}
	printf("%s %" PRId64 " record%s, with %" PRId64 " spans\n", done, totals.records,
	    text_plural(totals.records), totals.spans);
	return missing;
}

int
commands_requeue(struct client *client, int argc, char *argv[])
{
	return change(client, CONTROL_REQUEUE, "requeued", argc, argv);
}

int
commands_discard(struct client *client, int argc, char *argv[])
{
	return change(client, CONTROL_DISCARD, "discarded", argc, argv);
}
