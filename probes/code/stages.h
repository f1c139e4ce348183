/* A probe is a chain of stages. Each is entered as the function would be, and does one thing for
 * the tool. None is ever changed or freed while its image is loaded, since a thread may be in it.
 */
#ifndef CODE_STAGES_H
#define CODE_STAGES_H

#include "probes/code/areas.h"
#include "probes/code/convention.h"

/* The registers that a function may be given something in. Those of its arguments come first. */
static const enum gpr stage_saved[] = {RDI, RSI, RDX, RCX, R8, R9, RAX, R10, R11};

struct stage_site {
    struct areas *areas;
    guest_addr address;
    struct convention convention;
    bool is_instruction;
};

/* `calls` have one role. `inner` is what comes after those before, or before those after. */
guest_addr stage_of_calls(const struct stage_site *site, const struct probe_call *calls,
                          size_t count, guest_addr inner);

/* Goes on where a new slot says. That starts with `target`, and may be changed at any time. */
guest_addr stage_of_slot(struct areas *areas, guest_addr target, uint64_t **slot);

/* Calls `inner`, which has no arguments on the stack, from code that is in no image. */
guest_addr stage_of_no_caller(struct areas *areas, guest_addr inner);

#endif
