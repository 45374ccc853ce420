/* What the `report` section of the configuration says: prices, teams, and what to ignore. */
#pragma once

#include <stdbool.h>

#include "proto/config.pb-c.h"

struct settings_price {
	double per_second; /* NaN if the class has no price */
	bool whole_minutes;
};

/* The configuration must stay valid. Before this call, there are no such settings. */
void settings_setup(const Config *);

/* "" without prices. */
const char *settings_currency(void);
/* It matches patterns, so keep the result for the class's other attempts. */
struct settings_price settings_price_of(const char *runner_class);
/* What one attempt that ran for so long is billed. NaN without a price. */
double settings_bill(struct settings_price, double seconds);

/* A project is in one team at most, so that the teams add up. "" if in none. */
const char *settings_team_of(const char *server, const char *repo);

/* Whether a job with these names is ignored; or with none, the whole workflow. */
bool settings_ignores(const char *server, const char *repo, const char *workflow,
    const char *const *names, size_t count);
bool settings_mutes(const char *finding_id);

/* A stamp that changes whenever a search of the same history could give other findings or costs. */
const char *settings_stamp(void);
