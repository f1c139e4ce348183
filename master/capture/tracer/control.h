/* The tracer's side of master/pipeline/control.h. */
#ifndef TRACER_CONTROL_H
#define TRACER_CONTROL_H

#include "master/capture/tracer/tracer.h"

/* control.c */
void control_connect(struct tracer *tracer);

/* control_access.c: the registers and memory of a process that stands still. */

static inline struct tree *control_tree(struct program_control *control)
{
    return &CONTAINER_OF(control, struct tracer, control)->tree;
}

/* NULL before it has started, and once it has ended. */
struct process *control_find_process(struct program_control *control);

GArray *control_list_threads(struct program_control *control);
size_t control_read(struct program_control *control, guest_addr address, void *bytes, size_t size);
const char *control_write(struct program_control *control, guest_addr address, const void *bytes,
                          size_t size);
const char *control_set_state(struct program_control *control, int32_t thread,
                              const struct state_record *state);

#endif
