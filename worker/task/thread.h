/* How a system's API describes a merge request and its comments. Texts are "" where absent. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "worker/json/json.h"

struct thread_target {
	char *project_id;
	bool is_open, is_locked;
};

struct thread_reader {
	struct thread_target (*target)(struct arena *, const cJSON *merge_request);
	/* These two must name an account the same way. System notes have no author. */
	char *(*account)(struct arena *, const cJSON *answer);
	char *(*author)(struct arena *, const cJSON *comment);
	bool has_apps; /* whose tokens are refused COMMENT_AUTHOR, and ask COMMENT_APP */
};

/* The id of the first comment that `account` wrote and that begins with our marker, or "". */
char *thread_find(
    struct arena *, const struct thread_reader *, const cJSON *list, const char *account);
