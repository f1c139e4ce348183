/* The child of a vfork runs in its parent's address space, and may have to wait for another thread
 * of that parent. So the two processes take turns in one crew. Neither can tell what the other has
 * written, so at most one has an open interval, and the other starts with a new snapshot. */
#ifndef TREE_VFORKS_H
#define TREE_VFORKS_H

#include "master/follow/process.h"

/* For a new process that has its parent's address space. */
void vforks_share(struct process *child, struct process *parent);

/* When a process executes a program or ends. */
void vforks_stop_sharing(struct process *p);

/* Before one of its threads gets the turn from another process. */
void vforks_take_over(struct process *p);

/* After a call that has changed its mappings. */
void vforks_pass_mappings_on(const struct process *p);

/* When it is let go: it then writes to its parent's memory unseen. */
void vforks_note_release(const struct process *p);

bool vforks_have_same_memory(const struct process *a, const struct process *b);

/* Whether a child that is not let go runs in its address space. */
bool vforks_has_followed_child(const struct process *p);

#endif
