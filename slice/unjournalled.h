/* The instructions that leave translated code, and of which the journal says nothing: saves of the
 * vector state, xgetbv, and cpuid on a host that cannot trap it. */
#ifndef SLICE_UNJOURNALLED_H
#define SLICE_UNJOURNALLED_H

#include "slice/boundary/search.h"

/* For STOP_INSTRUCTION. Returns false, and does nothing, if the instruction is an event. `search`
 * is the one in progress, or NULL. */
bool unjournalled_finish(const struct job *job, struct jit *jit, const struct jit_stop *stop,
                         struct search *search);

#endif
