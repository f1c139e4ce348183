/* A fork of the merge process that reduces the slices of one of the program's processes. A tool may
 * keep its total in globals, so each process needs a copy of the tool as `setup` left it. */
#ifndef MERGE_REDUCER_H
#define MERGE_REDUCER_H

#include "merge/contract/results.h"

#include <superdbi.h>
#include <sys/types.h>

/* It is sent MERGE_RESULT in order, and answers each with a merge_reply. It answers MERGE_CLOSE
 * with the descriptor of its packed report, and ends. */
struct reducer {
    pid_t pid;
    int socket; /* -1 if there is none */
};

/* Returns 0 or -errno. `others` are descriptors that it must not keep. */
int reducer_start(struct reducer *reducer, const struct sdbi_tool *tool, bool has_output,
                  const int *others, size_t other_count);

/* Waits for its end. */
void reducer_stop(struct reducer *reducer);

#endif
