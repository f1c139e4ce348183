/* The calls that a slice has seen begin, and how it hands them to the reduce. */
#ifndef CALLS_LOCAL_H
#define CALLS_LOCAL_H

#include "notes.h"
#include "stack.h"

extern struct local {
    struct stack stack;
    struct paths paths;
    uint64_t path_start;  /* the folded meter, when the path in use last took its cost */
    struct edge **called; /* since the last hand-over */
    size_t called_count, called_room;
    uint32_t shown; /* how many frames the reduce is shown */
} local;

/* Drops what a slice that failed has left. */
void local_reset(void);

void local_add_called(struct edge *edge);

static inline void local_count_call(struct edge *edge)
{
    if (edge->costs->calls++ == 0)
        local_add_called(edge);
}

/* Call before the path changes. */
static inline void local_settle_path(void)
{
    struct stack *s = &local.stack;
    if (s->paths == NULL || calls_settings.folded_column >= calls_settings.meters)
        return;
    s->paths->list[s->path].cost += s->now[calls_settings.folded_column] - local.path_start;
    local.path_start = s->now[calls_settings.folded_column];
}

/* Logs all costs so far, and the frames, which are then the reduce's. */
void local_hand_over(void);

#endif
