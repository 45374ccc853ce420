/* The served pages about history: the overview, a project, a job, a finding and the runners. */
#pragma once

#include "common/view/site.h"
#include "proto/page.pb-c.h"

/* The question for a page. `period` has its since, until and branch. */
PageInquiry *history_pages_ask(
    const struct site *, PageInquiry__Page, const Inquiry *period, bool csv);
/* The functions below require data that passes this check. */
bool history_pages_can_show(const PageData *);
/* False if the page is about something that the period does not have. */
bool history_pages_found(const PageInquiry *, const PageData *);
void history_pages_html(struct buf *, const struct site *, const PageInquiry *, const PageData *);
void history_pages_csv(struct buf *, const struct site *, const PageInquiry *, const PageData *);
