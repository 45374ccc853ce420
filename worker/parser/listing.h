/* The tasks that find pipelines: a group's projects, one project, and a project's pipelines. */
#pragma once

#include "worker/parser/errand.h"

void listing_group(struct errand *);
void listing_project(struct errand *);
void listing_pipelines(struct errand *);
