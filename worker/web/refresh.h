/* Has the analyst search changed projects now and then, so that a visitor seldom waits for that. */
#pragma once

void refresh_setup(void);
