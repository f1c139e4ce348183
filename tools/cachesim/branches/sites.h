/* Finds the branches that Cachegrind would see in the program's code, and has them predicted. */
#ifndef BRANCHES_SITES_H
#define BRANCHES_SITES_H

#include "predictor.h"

#include <superdbi.h>

struct branch_counting {
    uint64_t **rows;     /* by place */
    size_t first_column; /* of the events, in their order */
    uint64_t *meters;    /* the events of all places so far; Bc and Bi only if `has_meters` */
    bool has_meters;
};

extern struct branch_counting branch_counting;

void branch_sites_instrument(sdbi_insn *insn, const sdbi_row *row);

#endif
