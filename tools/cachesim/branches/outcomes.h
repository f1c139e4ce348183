/* Takes the outcomes of branches to the running predictor, and counts its misses. */
#ifndef BRANCHES_OUTCOMES_H
#define BRANCHES_OUTCOMES_H

#include "running.h"

#include <superdbi.h>

enum {
    /* An outcome is 1 if taken, or else 0; or for a `rep`, this plus how often it was taken. */
    OUTCOME_REPEATED = 2 * UNKNOWN_COUNTER,
};

extern struct branch_counting {
    uint64_t **rows;     /* by place */
    size_t first_column; /* of the events, in their order */
    uint64_t *meters;    /* the events of all places so far; Bc and Bi only if `has_meters` */
    bool has_meters;
} branch_counting;

static inline void branch_count(uint64_t place, enum branch_event event, uint64_t amount)
{
    branch_counting.rows[place][branch_counting.first_column + event] += amount;
    branch_counting.meters[event] += amount;
}

/* It is faster to predict in batches, but the counts then lag until records are handed over. */
void outcomes_setup(bool predicts_at_once);

void outcomes_add(const sdbi_insn *insn, sdbi_point point, const sdbi_row *row, sdbi_value outcome);

/* For an indirect jump or call. */
void outcomes_add_target(sdbi_insn *insn, const sdbi_row *row);

#endif
