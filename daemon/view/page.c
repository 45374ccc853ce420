#include "daemon/view/page.h"

#include <string.h>

#include "common/buf.h"
#include "common/text.h"

/* clang-format off */
static const char style[] =
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2129;--dim:#59636f;"
    "--rule:#dfe3e8;--line:#2563c9;--worse:#bf2f25;--better:#17794a}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12151a;--card:#1b2027;--ink:#e7eaee;"
    "--dim:#9ba6b3;--rule:#313943;--line:#74a8ff;--worse:#ff8a80;--better:#62d19a}}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;max-width:72rem;padding:1.5rem 1rem 3rem;background:var(--page);"
    "color:var(--ink);font:16px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{margin:0;font-size:1.7rem}h2{margin:2rem 0 .6rem;font-size:1.2rem}\n"
    "h3{margin:0;font-size:1.02rem}p{margin:.4rem 0}\n"
    ".dim,small,th,.x,.y{color:var(--dim)}small{font-size:.8rem}\n"
    ".card{background:var(--card);border:1px solid var(--rule);border-radius:8px;padding:1rem;"
    "break-inside:avoid}\n"
    ".finding{display:grid;grid-template-columns:1fr 1fr;gap:.5rem 1.5rem;margin:.7rem 0;"
    "align-items:center;border-left:4px solid var(--tone)}\n"
    "code{background:var(--page);padding:0 .25em;border-radius:4px;font-size:.92em}\n"
    ".worse{--tone:var(--worse)}.better{--tone:var(--better)}\n"
    ".tiles{display:grid;grid-template-columns:repeat(6,1fr);gap:.7rem}\n"
    ".tiles>*{grid-column:span 3}.tiles>:first-child{grid-column:span 6}\n"
    ".figure{font-size:1.6rem;font-weight:650;margin-right:.4rem}\n"
    ".chart{display:grid;grid-template-columns:3.6rem 1fr;margin-top:1.3rem;font-size:.75rem;"
    "white-space:nowrap}\n"
    ".y{display:flex;flex-direction:column;justify-content:space-between;text-align:right;"
    "margin:-.5rem .4rem -.5rem 0}\n"
    ".x{grid-column:2;display:flex;justify-content:space-between;margin-top:.2rem}\n"
    ".plot{position:relative;height:6rem}\n"
    "svg{overflow:visible}.lines{width:100%;height:100%;display:block}\n"
    "path{fill:none;vector-effect:non-scaling-stroke;stroke-linejoin:round;stroke-linecap:round}\n"
    ".grid{stroke:var(--rule)}.course{stroke:var(--line);stroke-width:1.8}\n"
    ".fit{stroke:var(--ink);stroke-width:1.3;stroke-dasharray:4 4}\n"
    ".mark{position:absolute;top:-1.1rem;bottom:0;border-left:2px solid var(--tone);"
    "color:var(--tone)}\n"
    ".mark b{position:absolute;left:.25rem}.mark.late b{left:auto;right:.4rem}\n"
    ".scroll{overflow-x:auto;padding:.3rem .6rem}\n"
    "table{width:100%;border-collapse:collapse;font-size:.9rem;"
    "font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.4rem .6rem;text-align:right;white-space:nowrap}th{font-weight:600}\n"
    "td{border-top:1px solid var(--rule)}td small{display:block}\n"
    "th:first-child,td:first-child{text-align:left;white-space:normal;min-width:9rem}\n"
    ".spark{width:4.5rem;height:1.1rem;margin-left:.5rem;vertical-align:middle}\n"
    ".spark path{stroke-width:1.3}\n"
    "@media(max-width:44rem){.finding{grid-template-columns:1fr}.tiles>*{grid-column:span 6}}\n";
/* clang-format on */

void
page_text(struct buf *out, const char *text)
{
	struct buf visible = {0};

	text_visible(&visible, text);
	for (const char *c = buf_text(&visible); *c != '\0'; c++) {
		if (strchr("<>&\"'", *c) != NULL)
			buf_printf(out, "&#%d;", *c);
		else
			buf_add(out, c, 1);
	}
	buf_free(&visible);
}

void
page_begin(struct buf *out, const char *title)
{
	buf_puts(out,
	    "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	    "<meta http-equiv=\"Content-Security-Policy\""
	    " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n<title>");
	page_text(out, title);
	buf_printf(out, "</title>\n<style>\n%s</style></head><body>\n<h1>", style);
	page_text(out, title);
	buf_puts(out, "</h1>\n");
}

void
page_end(struct buf *out)
{
	buf_puts(out, "</body></html>\n");
}
