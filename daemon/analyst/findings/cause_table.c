#include "daemon/analyst/findings/cause_table.h"

#include "daemon/analyst/causes/runners/queues.h"
#include "daemon/analyst/causes/runners/runners.h"
#include "daemon/analyst/causes/slower/sentences.h"
#include "daemon/analyst/causes/slower/shared_slowdown.h"
#include "daemon/analyst/causes/slower/slower.h"
#include "daemon/analyst/causes/unexplained.h"
#include "daemon/analyst/tests/named_tests.h"

#define AS_DECLARATION(constant, name, title) extern const struct cause name##_cause;
#define AS_ENTRY(constant, name, title) [constant] = &name##_cause,

CAUSES(AS_DECLARATION)

/* These three span several files. The search and the join for slowdowns serve caches too. */
const struct cause cache_cause = {.word = sentences_complete};
const struct cause slower_cause = {slower_find, shared_slowdown_join, sentences_complete};
const struct cause runners_cause = {queues_summarize, runners_join, runners_word};

/* It names the tests behind the findings, and adds what only tests' times show. */
static const struct cause named_tests = {named_tests_find};
static const struct cause unexplained = {unexplained_find, unexplained_join};

const struct cause *const cause_table[] = {
    [CAUSE_COUNT] = &named_tests, &unexplained, CAUSES(AS_ENTRY)};
