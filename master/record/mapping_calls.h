/* The calls that change the address space: brk, mmap, munmap, mprotect, mremap and madvise. */
#ifndef RECORD_MAPPING_CALLS_H
#define RECORD_MAPPING_CALLS_H

#include "master/record/journal_writer.h"
#include "master/record/views.h"

struct mapping_state {
    struct views views;
    guest_addr program_break;
    struct mapped_file *file; /* that the mmap in progress maps */
};

enum plan mapping_call_plan(struct mapping_state *state, const struct tracee *t,
                            const struct call *call);

/* Whether a call that failed may still have changed some mappings. */
bool mapping_call_failed_midway(const struct call *call);

/* Brings the state up to date, and records the change in `journal`, unless that is NULL. */
void mapping_call_finish(struct mapping_state *state, const struct call *call,
                         struct journal_writer *journal);

#endif
