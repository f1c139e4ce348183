/* Whether a tool changes the program, as its symbols tell before it is loaded. */
#ifndef OPTIONS_TOOL_CHANGES_H
#define OPTIONS_TOOL_CHANGES_H

#include "master/base/options.h"

/* Has such a tool run directly, and in one lane for each process; or refuses it. */
void tool_changes_choose_mode(struct options *options);

#endif
