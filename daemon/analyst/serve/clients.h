/* The analyst's clients, and their questions in the order of arrival. */
#pragma once

#include <sys/queue.h>

#include "common/role.h"
#include "daemon/analyst/serve/questions.h"

struct client {
	TAILQ_ENTRY(client) entry; /* among the waiting, while it has a question */
	struct chan *chan;
	const struct question *question; /* or NULL */
	void *request;
	struct arena arena; /* freed when the question ends */
};

/* Takes the questions that are for `role`, and calls `on_question` at each. */
void clients_setup(enum role, void (*on_question)(void));

/* Takes a client's socket: the web worker's, or one that the ledger passes on. */
void clients_accept(enum role peer, uint32_t id, int fd);
/* Handlers of the ledger's ANALYST_GUEST and ANALYST_GAUGER. */
bool clients_on_guest(struct chan *, void *message);
bool clients_on_metrics_worker(struct chan *, void *message);

bool clients_are_connected(void);
/* The one that has waited longest, or NULL. */
struct client *clients_first(void);
/* Each ends the client's question. */
void clients_answer(struct client *, ProtobufCBinaryData packed);
void clients_refuse(struct client *, const char *reason);
