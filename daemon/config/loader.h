/* The state of one reading of the configuration, shared by the loader's stages. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/role.h"
#include "proto/config.pb-c.h"

#define LOADER_FILE_MAX (4 * MIB)
#define LOADER_ALL_ROLES (ROLE_BIT(ROLE_COUNT) - 1)
#define LOADER_CTL ROLE_BIT(ROLE_COUNT) /* pipetracectl's part */
#define LOADER_TRANSLATE ROLE_BIT(ROLE_COUNT + 1)
/* The roles that build spans. */
#define LOADER_SPANS (ROLE_BIT(ROLE_WORKER) | ROLE_BIT(ROLE_PARSER) | LOADER_TRANSLATE)

/* A receiver as the file gives it, with its own values for the keys that it shares with others. */
struct loader_draft {
	Receiver *receiver;
	Listener *listener;
	Config *daemon;
	bool traces, metrics; /* the pipelines that it is in */
};

struct loader_mark {
	const char *path;
	size_t line;
	const char *variable; /* that set it, if the file did not */
};

struct loader {
	const char *file; /* for messages */
	unsigned roles; /* only their values are read */
	bool started_as_root;
	/* Reads a file that the configuration names; sets errno on failure. */
	bool (*read_file)(const char *path, struct buf *);

	struct arena arena; /* owns the result */
	struct buf messages; /* warnings and at most one error, a line each */
	Config *config;
	struct loader_draft *drafts;
	size_t n_drafts;

	struct loader_mark *marks; /* every key that is present, whoever reads it */
	size_t n_marks;
	struct loader_mark at; /* the key that messages refer to */
	jmp_buf failed;
	bool lenient; /* the failure will be caught, so it is only a warning */
};

/* Makes messages refer to a key, if it is present. Returns whether it is. */
bool loader_seek(struct loader *, const char *path);
/* The same for a key of a receiver, or with "" for the receiver itself. */
bool loader_seek_in(struct loader *, const Receiver *, const char *key);
/* The same for a daemon-wide key, under the first receiver that sets it. */
bool loader_seek_shared(struct loader *, const char *key);
/* Where a receiver sets a key, or else where the receiver begins: "FILE:LINE". */
const char *loader_place(struct loader *, const Receiver *, const char *key);
/* Makes messages refer to a receiver's key, or to the receiver's own line if the key is absent. */
void loader_blame(struct loader *, const Receiver *, const char *key);
void loader_mark(struct loader *, const char *path, size_t line);
bool loader_for(const struct loader *, enum role);

void loader_warn(struct loader *, const char *format, ...) PRINTF(2, 3);
_Noreturn void loader_fail(struct loader *, const char *format, ...) PRINTF(2, 3);

/* A file's text, without a byte order mark. */
char *loader_file(struct loader *, const char *path);
void loader_free(struct loader *);
