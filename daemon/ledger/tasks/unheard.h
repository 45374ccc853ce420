/* Asks the API about unfinished pipelines that have had no recent event: daily, for a week. */
#pragma once

void unheard_setup(void);
