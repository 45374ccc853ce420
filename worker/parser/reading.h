/* The tasks that read one thing: a pipeline with its jobs and triggers, or a job's steps. */
#pragma once

#include "worker/parser/errand.h"

void reading_pipeline(struct errand *);
void reading_log(struct errand *);
void reading_pushed(struct errand *);
