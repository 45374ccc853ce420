/* The parts of a web address that identify a server. */
#pragma once

#include "common/arena.h"

struct url {
	bool tls;
	char *instance; /* the host in lower case, and the port unless it is the scheme's own */
	char *path; /* without a query or a final slash */
};

/* Takes http and https. Credentials in the URL are left out. */
bool url_parse(struct arena *, struct url *, const char *text);
char *url_text(struct arena *, const struct url *);

/* The page behind a clone address of any form, without its credentials; or "". Takes raw bytes. */
char *url_repository_page(struct arena *, const char *clone);
