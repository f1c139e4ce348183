/* A tree of call paths, for folded stacks. A function that calls itself stays on its path. */
#ifndef CALLS_PATHS_H
#define CALLS_PATHS_H

#include "graph.h"

struct path {
    struct node *function; /* NULL for a root */
    uint32_t parent, depth, first_child, sibling;
    uint64_t cost; /* its own, without its children's */
};

struct paths {
    struct path *list; /* a path comes after its parent */
    uint32_t count;
    size_t room;
    uint32_t depth_limit; /* a path of this depth stands for all below it */
};

/* Leaves only so many roots. */
void paths_reset(struct paths *paths, uint32_t roots);

uint32_t paths_find_child(struct paths *paths, uint32_t parent, struct node *function);

#endif
