/* Outputs whose size neither a call's arguments nor its result tell. */
#ifndef FOLLOW_OUTPUT_SIZES_H
#define FOLLOW_OUTPUT_SIZES_H

#include "master/follow/process.h"

/* For the program's first process: looks at the descriptors that it has to begin with. */
void output_sizes_survey(struct tree *tree, pid_t pid);

/* At a call's entry: corrects its rule. */
void output_sizes_note_entry(struct thread *t);

#endif
