/* The parts that are given to a merge. A part that is missing, doubled or foreign is refused by
 * name. */
#ifndef REPLAY_PART_SET_H
#define REPLAY_PART_SET_H

#include "master/store/part.h"

struct named_part {
    const char *path;
    struct part *part;
};

/* Returns them in order, as struct named_part, or exits. Together they hold each slice once. */
GArray *part_set_open(char *const *paths);

/* Exits unless they were made by this tool, with these settings. Returns whether it was this build.
 */
bool part_set_check_tool(const GArray *parts, const struct analysis *own);

#endif
