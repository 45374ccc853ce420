#include "daemon/analyst/history/bill.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/history/settings.h"

#define REMEMBERED 251 /* classes; some CI systems make up a new one for every job */

/* A name's address only picks the slot, since another period may reuse it. */
static struct settings_price
price_of(const char *runner_class)
{
	static struct known {
		char *name;
		struct settings_price price;
	} slots[REMEMBERED];
	struct known *slot = &slots[(uintptr_t)runner_class % REMEMBERED];

	if (slot->name == NULL || strcmp(slot->name, runner_class) != 0) {
		free(slot->name);
		*slot = (struct known){base_strdup(runner_class), settings_price_of(runner_class)};
	}
	return slot->price;
}

bool
bill_has_prices(void)
{
	return settings_currency()[0] != '\0';
}

static bool
is_billed(const struct period_attempt *attempt)
{
	return attempt->ran && !attempt->trigger && bill_has_prices();
}

static struct bill
bill_on(const char *runner_class, double seconds)
{
	double cost = settings_bill(price_of(runner_class), fmax(seconds, 0));

	return isnan(cost) ? (struct bill){.unpriced = fmax(seconds, 0)} : (struct bill){cost};
}

struct bill
bill_of(const struct period_attempt *attempt)
{
	return is_billed(attempt) ? bill_on(attempt->runner_class, period_ran(attempt))
				  : (struct bill){0};
}

double
bill_rounding(const struct period_attempt *attempt)
{
	struct settings_price price = price_of(attempt->runner_class);

	return is_billed(attempt) && price.whole_minutes
	    ? bill_of(attempt).cost - price.per_second * period_ran(attempt)
	    : 0;
}

struct bill
bill_of_part(const struct period_attempt *attempt, double seconds)
{
	return bill_of_move(attempt, seconds, attempt->runner_class);
}

struct bill
bill_of_move(const struct period_attempt *attempt, double seconds, const char *other_class)
{
	if (!is_billed(attempt))
		return (struct bill){0};

	struct bill is = bill_of(attempt),
		    would = bill_on(other_class, period_ran(attempt) - seconds);
	bool is_known = is.unpriced == 0 && would.unpriced == 0;

	return (struct bill){is_known ? is.cost - would.cost : 0, is.unpriced - would.unpriced};
}
