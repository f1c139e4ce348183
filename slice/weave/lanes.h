/* A loop over the active lanes of a masked access, a gather or a scatter. In its body, the
 * context's `lane_address` is that of the lane in hand. */
#ifndef WEAVE_LANES_H
#define WEAVE_LANES_H

#include "slice/weave/loans.h"

struct lane_loop {
    struct loans loans;
    uint8_t *head, *way_out;
};

struct lane_loop lanes_begin_loop(struct weaver *w, const struct access *access);
void lanes_end_loop(struct weaver *w, struct lane_loop loop);

#endif
