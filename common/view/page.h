/*
 * Writes HTML. A format string is markup, and its arguments are escaped as text. Each function
 * closes the tags that it opens; to wrap other functions' output, it takes a buffer.
 */
#pragma once

#include "common/buf.h"

/* As printf, with each %s escaped for an element's contents or an attribute in quotes. */
void page_put(struct buf *, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Appends what other calls wrote into `markup`, unescaped, and frees that. */
void page_markup(struct buf *, struct buf *markup);
/* Text in which pairs of backticks set names off as code. */
void page_sentence(struct buf *, const char *text);
/* Appends nothing unless the URL is http or https. */
bool page_link(struct buf *, const char *url, const char *label);

struct page_frame {
	const char *title;
	const char *class; /* of the body */
	unsigned refresh; /* seconds after which the browser asks again; 0 for never */
	bool holds_frame; /* an <iframe> of the same origin */
	bool framed; /* it is shown in a frame, and its links open outside that */
};

/* Makes a whole document of the body that `page` holds. */
void page_wrap(struct buf *page, const struct page_frame *);
