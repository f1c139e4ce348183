/* The data that translated code and the engine share. switch.S knows it by these offsets. */
#ifndef JIT_CONTEXT_H
#define JIT_CONTEXT_H

#define CONTEXT_GPR(number) (8 * (number))
#define CONTEXT_FLAGS 136
#define CONTEXT_FS_BASE 144
#define CONTEXT_GS_BASE 152
#define CONTEXT_ENGINE_STACK 160
#define CONTEXT_ENGINE_FS_BASE 168
#define CONTEXT_RESUME_STUB 176
#define CONTEXT_VECTOR_MASK 184
#define CONTEXT_HAS_FSGSBASE 188
#define CONTEXT_VECTORS 192

#define XSTATE_AVX 0x4
#define DEFAULT_MXCSR 0x1f80

#ifndef __ASSEMBLER__

#include "slice/contract/machine.h"
#include "tools/sdk/buffer.h"
#include "tools/sdk/filter.h"

/* With this much left free below `engine_stack`, a call from translated code is aligned. */
#define LIGHT_CALL_PADDING 8

enum {
    COUNTDOWNS = 32,
};

/* One set's newest lines. Each is held negated, so that adding an address gives its offset. */
struct filter_entry {
    uint64_t data, fetch;
};

struct jit_context {
    struct registers registers; /* the program's, while the engine runs */
    uint64_t engine_stack;
    uint64_t engine_fs_base;
    const uint8_t *resume_stub;
    uint32_t vector_mask; /* the XSAVE components that engine code can disturb */
    uint32_t has_fsgsbase;
    _Alignas(64) struct vector_state vectors;

    /* Used by translated code. */
    uint64_t spills[GPR_COUNT]; /* a slot for each, so that no spill waits for another */
    guest_addr indirect_target;
    guest_addr operand_address;
    const uint8_t *resume_address;
    void (*leave)(void);
    uint32_t exit_index;
    int64_t countdowns[COUNTDOWNS];

    /* Used by a tool's actions. */
    uint64_t loans[GPR_COUNT], loaned_flags;
    uint8_t *cursors[BUFFERS_MAX];
    uint64_t filter_masks[FILTERS_MAX];
    uint32_t loaned_mxcsr, default_mxcsr;
    uint8_t loaned_vectors[16][16];
    uint64_t thread;
    uint64_t service_value; /* what the engine is asked, and then its answer */
    uint64_t arguments[SDBI_MAX_VALUES];
    uint64_t lanes_left;
    guest_addr lane_base, lane_address;
    _Alignas(64) uint8_t lane_indices[64];

    /* Used by the probe. */
    uint64_t probe_expected[2];
    uint64_t probe_flags;
    _Alignas(64) uint8_t probe_vector[512];

    struct filter_entry filter_entries[FILTERS_MAX][FILTER_MAX_SETS];
};

_Static_assert(offsetof(struct jit_context, registers.flags) == CONTEXT_FLAGS, "switch.S");
_Static_assert(offsetof(struct jit_context, registers.fs_base) == CONTEXT_FS_BASE, "switch.S");
_Static_assert(offsetof(struct jit_context, registers.gs_base) == CONTEXT_GS_BASE, "switch.S");
_Static_assert(offsetof(struct jit_context, engine_stack) == CONTEXT_ENGINE_STACK, "switch.S");
_Static_assert(offsetof(struct jit_context, engine_fs_base) == CONTEXT_ENGINE_FS_BASE, "switch.S");
_Static_assert(offsetof(struct jit_context, resume_stub) == CONTEXT_RESUME_STUB, "switch.S");
_Static_assert(offsetof(struct jit_context, vector_mask) == CONTEXT_VECTOR_MASK, "switch.S");
_Static_assert(offsetof(struct jit_context, has_fsgsbase) == CONTEXT_HAS_FSGSBASE, "switch.S");
_Static_assert(offsetof(struct jit_context, vectors) == CONTEXT_VECTORS, "switch.S");

/* Loads the program's registers, rax aside, and jumps to `resume_stub` with rax at the context.
 * Returns when translated code jumps to jit_leave. */
void jit_enter(struct jit_context *context);

/* Not a function: jump here with the program's rax saved, and rax at the context. */
void jit_leave(void);

/* Returns the bytes left, if a fault at jit_copy_instruction is sent on to jit_copy_end. */
size_t jit_copy_safely(void *to, guest_addr from, size_t size);
extern const uint8_t jit_copy_instruction[], jit_copy_end[];

static inline bool jit_can_read(uint64_t address)
{
    return jit_copy_safely(&(uint8_t){0}, address, 1) == 0;
}

#endif
#endif
