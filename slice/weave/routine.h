/* Reads the machine code of a tool's routine, to find the cheapest safe way to call it. */
#ifndef WEAVE_ROUTINE_H
#define WEAVE_ROUTINE_H

#include "slice/instrument/plan.h"

enum {
    ROUTINE_MAX_INLINED = 20,
};

struct routine {
    enum {
        ROUTINE_INLINE, /* short, with no stack and no loop */
        ROUTINE_LIGHT,  /* all the code that it can reach is known */
        ROUTINE_OPAQUE,
    } kind;

    /* Unless it is opaque. */
    uint16_t reads, clobbers; /* general registers */
    uint16_t vectors;         /* those of xmm0 to xmm15 that it changes */
    bool changes_flags, computes_floats, uses_thread_data;

    size_t length; /* of `code`, if it is inlined */
    struct instruction *code;
};

const struct routine *routine_analyse(uint64_t address);

/* If the call does no more than add a constant to a fixed variable, makes it that ACTION_ADD. */
void routine_fold(struct action *call);

#endif
