/* How we treat each key in the `webhook` block of the Collector's GitHub and GitLab receivers. */
#pragma once

enum collector_fate {
	COLLECTOR_SECTION, /* its keys are looked up in turn */
	COLLECTOR_RENAMED, /* `text` is our key */
	COLLECTOR_IGNORED, /* `text` says why, in a warning */
	COLLECTOR_REFUSED, /* ignoring it would remove a protection; `text` says what to use */
};

struct collector_key {
	const char *path;
	enum collector_fate fate;
	const char *text;
	const char *harmless; /* a value that matches what we do anyway */
};

/* NULL for a key that has the same name here, or is unknown. */
const struct collector_key *collector_find(const char *path);
