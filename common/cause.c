#include "common/cause.h"

#define AS_WORDS(constant, name, title) {#name, title},

const struct cause_words cause_words[] = {CAUSES(AS_WORDS)};
