/* What runner time costs at the configured prices. Without prices, every bill is zero. */
#pragma once

#include "daemon/analyst/history/period.h"

/* Time on a class with no price is kept apart, so that it is never shown as free. */
struct bill {
	double cost; /* money */
	double unpriced; /* seconds */
};

bool bill_has_prices(void);
/* Nothing for a trigger, or for an attempt that got no runner. */
struct bill bill_of(const struct period_attempt *);
/* The part of its cost that comes from rounding up to a whole minute. */
double bill_rounding(const struct period_attempt *);
/* What would be saved if it had run `seconds` less, which may be negative. */
struct bill bill_of_part(const struct period_attempt *, double seconds);
/* The same if it had also run on another class. */
struct bill bill_of_move(const struct period_attempt *, double seconds, const char *other_class);

static inline struct bill
bill_times(struct bill bill, double factor)
{
	return (struct bill){bill.cost * factor, bill.unpriced * factor};
}

static inline void
bill_add(struct bill *sum, struct bill bill)
{
	sum->cost += bill.cost;
	sum->unpriced += bill.unpriced;
}
