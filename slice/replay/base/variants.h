/* A lane's JITs, with and without the tool and a countdown. Each has its own cache, so a window's
 * edge costs no translation, and the tool costs nothing outside windows. One runs at a time. */
#ifndef BASE_VARIANTS_H
#define BASE_VARIANTS_H

#include "slice/contract/journal.h"
#include "slice/jit/jit.h"

enum variant {
    VARIANT_TOOL,
    VARIANT_TOOL_COUNTDOWN, /* it also sums the regions' checksums, and stops at -stop */
    VARIANT_COUNT,          /* this and the next have no tool, and stop at both marks */
    VARIANT_COUNTDOWN,
    VARIANTS,
};

/* What the blocks have added up, once it is delivered. The reader clears it. */
extern struct variant_sums {
    uint64_t instructions; /* under VARIANT_COUNT */
    uint64_t checksum;
    uint64_t spun; /* instructions in passes of spin sites; known after variants_end */
} variant_sums;

/* `arenas` has room for all. Returns false on a processor without XSAVE. */
bool variants_init(uint8_t *arenas, const struct sdbi_tool *tool, const struct windows *windows,
                   struct slice_counters *counters);

/* Makes this a lane for debug replays: VARIANT_COUNTDOWN gets this tool, and keeps dead flags. */
void variants_debug_with(const struct sdbi_tool *tool);

/* For gdb in a direct run: the same for VARIANT_TOOL_COUNTDOWN, which then keeps to tier 1. */
void variants_debug_directly_with(const struct sdbi_tool *tool);

/* Call before variants_begin, with what jit_set_direct takes. */
void variants_run_directly(const volatile uint32_t *wants_halt);

/* Call the first before a slice runs, and the second after it. */
void variants_begin(enum variant first, bool careful);
void variants_end(void);

void variants_switch(enum variant variant);

/* Gives the program these registers. */
void variants_load_state(const struct state_record *state);

/* The JIT in use. Signal handlers may ask. */
struct jit *variants_jit(void);
enum variant variants_current(void);

/* The JIT that has run the tool's code in this slice, if any has; otherwise the one in use. */
struct jit *variants_tools_jit(void);

/* Calls `take`, in order, with the parts of the arenas that may have been written. */
void variants_each_used(void (*take)(struct range range));

/* For a copy of a lane, whose arenas are empty. */
void variants_forget(void);

void variants_write_perf_map(void);

static inline struct registers *variants_registers(void)
{
    return jit_registers(variants_jit());
}

#endif
