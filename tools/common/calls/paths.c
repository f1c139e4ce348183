#include "paths.h"

#include "../allocate.h"

enum {
    PATHS_MAX = 1 << 26,
};

static uint32_t add_path(struct paths *paths, struct path path)
{
    if (paths->count == PATHS_MAX)
        sdbi_refuse("-folded takes at most %d call paths; use -calls, or a shorter window",
                    PATHS_MAX);
    paths->list = grow_array(paths->list, &paths->room, paths->count, sizeof *paths->list);
    paths->list[paths->count] = path;
    return paths->count++;
}

void paths_reset(struct paths *paths, uint32_t roots)
{
    for (paths->count = 0; paths->count < roots;)
        add_path(paths, (struct path){0});
}

/* The child that is found moves to the front. */
uint32_t paths_find_child(struct paths *paths, uint32_t parent, struct node *function)
{
    struct path *above = &paths->list[parent];
    if (above->function == function || above->depth == paths->depth_limit)
        return parent;
    uint32_t *link = &above->first_child;
    while (*link != 0 && paths->list[*link].function != function)
        link = &paths->list[*link].sibling;
    uint32_t child = *link;
    if (child != 0)
        *link = paths->list[child].sibling;
    else
        child = add_path(paths, (struct path){function, parent, .depth = above->depth + 1});
    paths->list[child].sibling = paths->list[parent].first_child;
    return paths->list[parent].first_child = child;
}
