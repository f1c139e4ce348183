/* The data that translated code and the engine share. switch.S knows it by these offsets. */
#ifndef CACHE_CONTEXT_H
#define CACHE_CONTEXT_H

#include "slice/jit/cache/full_call.h"

#define CONTEXT_GPR(number) (8 * (number))
#define CONTEXT_PC 128
#define CONTEXT_FLAGS 136
#define CONTEXT_FS_BASE 144
#define CONTEXT_GS_BASE 152
#define CONTEXT_VECTORS 192
#define CONTEXT_ENGINE_STACK 2944
#define CONTEXT_ENGINE_FS_BASE 2952
#define CONTEXT_RESUME_STUB 2960
#define CONTEXT_VECTOR_MASK 2968
#define CONTEXT_HAS_FSGSBASE 2972
#define CONTEXT_OFFER_NEXT 2976
#define CONTEXT_OFFER_END 2984
#define CONTEXT_OFFER_KINDS 2992
#define CONTEXT_EVENTS_PASSED 3000
#define CONTEXT_EVENT_KIND 3008
#define CONTEXT_COUNTS_DOWN 3012
#define CONTEXT_COUNTDOWNS 3016
#define CONTEXT_FULL_CALL 3328

/* What events.S knows of the journal, and of the flags. */
#define HEADER_SIZE 8
#define HEADER_BYTES 16
#define KIND_OF_EVENT 1
#define KIND_OF_WRITE 5
#define KIND_OF_SYSCALL 0
#define EVENT_BEFORE 8
#define EVENT_AFTER 168
#define EVENT_BYTES 200
#define FLAGS_COMPARED 0x240cd5
#define FLAGS_UNUSUAL 0x40500

#define COUNTDOWNS 32

#define XSTATE_IN_USE 512 /* the place of that mask in an XSAVE image */
#define XSTATE_X87 0x1
#define XSTATE_AVX 0x4
#define DEFAULT_MXCSR 0x1f80

#ifndef __ASSEMBLER__

#include "slice/contract/journal.h"
#include "slice/jit/cache/parameters.h"
#include "slice/plan/program/runtime.h"
#include "tools/sdk/filter.h"

/* With this much left free below `engine_stack`, a call from translated code is aligned. */
#define LIGHT_CALL_PADDING 8

/* One set's newest lines. Each is held negated, so that adding an address gives its offset. */
struct filter_entry {
    uint64_t data, fetch;
};

/* A line's place in the table that translated code looks it up in. See lru/model.h. */
struct lru_entry {
    uint64_t tag, stamp;
};

enum {
    LRU_SLOT_BITS = 16,
    LRU_SLOTS = 1 << LRU_SLOT_BITS,
    SPIN_SITES_MAX = 256,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): members are grouped by their users */
struct jit_context {
    struct sdbi_context saved;
    uint64_t engine_stack;
    uint64_t engine_fs_base;
    const uint8_t *resume_stub;
    uint32_t vector_mask; /* the XSAVE components that engine code can disturb */
    uint32_t has_fsgsbase;

    /* Used by jit_pass_event. */
    struct event_offer offer;
    uint32_t event_kind; /* of the instruction that has been reached */
    uint32_t counts_down;
    int64_t countdowns[COUNTDOWNS];

    struct full_call full_call;

    /* Used by translated code. */
    uint64_t scratch[GPR_COUNT]; /* for brief saves; a slot each, so that no store waits */
    guest_addr indirect_target;
    guest_addr operand_address;
    const uint8_t *resume_address;
    void (*leave)(void), (*pass_event)(void);
    uint32_t exit_index;
    uint32_t exit_tag; /* of EXIT_MISS, EXIT_PROBE and EXIT_RETAG; the engine leaves it 0 */
    uint32_t halt;     /* the number of the one that has been reached */

    uint8_t overwritten[8 * 16]; /* see struct jit_stop */

    /* Used at spin sites. */
    uint32_t awaited_site; /* its low half; or 0 */
    uint64_t spin_passes[SPIN_SITES_MAX];

    /* Used by a tool's actions. */
    uint64_t spills[GPR_COUNT], spilled_flags;
    uint64_t clock; /* the LRUs' time, unless a register holds it */
    uint64_t lru_mask;
    uint64_t tally_map; /* its address, in words */
    uint64_t flat_mask; /* see actions/tallies.c */
    uint64_t filter_masks[FILTERS_MAX];
    uint32_t spilled_mxcsr, default_mxcsr;
    uint8_t spilled_vectors[16][16];
    uint64_t service_value; /* what the engine is asked, and then its answer */
    uint64_t arguments[SDBI_MAX_VALUES];
    sdbi_function *replaced; /* by the routine of an EXIT_CHANGE; or NULL */
    uint64_t elements_left;
    guest_addr element_base, element_address;
    _Alignas(64) uint8_t element_indices[64];

    /* By operand, what precise code has tallied last; a site is its offset in the arena. */
    uint64_t tallied_addresses[ACCESSES_MAX];
    uint32_t tallied_sites[ACCESSES_MAX];

    /* Used by the probe. */
    uint64_t probe_expected[2];
    uint64_t probe_flags;
    _Alignas(64) uint8_t probe_vector[512];

    /* A miss in an LRU has its own stack, which outlasts a switch to the engine. */
    uint64_t lru_stack[1024], rsp_above_lru_stack;

    struct filter_entry filter_entries[FILTERS_MAX][FILTER_MAX_SETS];
};

_Static_assert(offsetof(struct sdbi_context, registers.flags) == CONTEXT_FLAGS, "switch.S");
_Static_assert(offsetof(struct sdbi_context, registers.fs_base) == CONTEXT_FS_BASE, "switch.S");
_Static_assert(offsetof(struct sdbi_context, registers.gs_base) == CONTEXT_GS_BASE, "switch.S");
_Static_assert(offsetof(struct jit_context, engine_stack) == CONTEXT_ENGINE_STACK, "switch.S");
_Static_assert(offsetof(struct jit_context, engine_fs_base) == CONTEXT_ENGINE_FS_BASE, "switch.S");
_Static_assert(offsetof(struct jit_context, resume_stub) == CONTEXT_RESUME_STUB, "switch.S");
_Static_assert(offsetof(struct jit_context, vector_mask) == CONTEXT_VECTOR_MASK, "switch.S");
_Static_assert(offsetof(struct jit_context, has_fsgsbase) == CONTEXT_HAS_FSGSBASE, "switch.S");
_Static_assert(offsetof(struct jit_context, full_call) == CONTEXT_FULL_CALL, "full_call.S");
_Static_assert(offsetof(struct sdbi_context, vectors) == CONTEXT_VECTORS, "switch.S");
_Static_assert(offsetof(struct sdbi_context, registers.pc) == CONTEXT_PC &&
                   offsetof(struct jit_context, offer.next) == CONTEXT_OFFER_NEXT &&
                   offsetof(struct jit_context, offer.end) == CONTEXT_OFFER_END &&
                   offsetof(struct jit_context, offer.kinds) == CONTEXT_OFFER_KINDS &&
                   offsetof(struct jit_context, offer.passed) == CONTEXT_EVENTS_PASSED &&
                   offsetof(struct jit_context, event_kind) == CONTEXT_EVENT_KIND &&
                   offsetof(struct jit_context, counts_down) == CONTEXT_COUNTS_DOWN &&
                   offsetof(struct jit_context, countdowns) == CONTEXT_COUNTDOWNS,
               "events.S");
_Static_assert(offsetof(struct record_header, size) == HEADER_SIZE &&
                   sizeof(struct record_header) == HEADER_BYTES && RECORD_EVENT == KIND_OF_EVENT &&
                   RECORD_WRITE == KIND_OF_WRITE && EVENT_SYSCALL == KIND_OF_SYSCALL &&
                   offsetof(struct event_record, before) == EVENT_BEFORE &&
                   offsetof(struct event_record, after) == EVENT_AFTER &&
                   sizeof(struct event_record) == EVENT_BYTES && FLAGS_PROGRAM == FLAGS_COMPARED &&
                   (FLAG_TF | FLAG_DF | FLAG_AC) == FLAGS_UNUSUAL,
               "events.S");

/* Loads the program's registers, rax aside, and jumps to `resume_stub` with rax at the context.
 * Returns when translated code jumps to jit_leave. */
void jit_enter(struct jit_context *context);

/* Not a function: jump here with the program's rax saved, and rax at the context. */
void jit_leave(void);

/* Entered likewise, with the pc, `event_kind` and `resume_address` set. Passes the offer's next
 * event and resumes, or else leaves. */
void jit_pass_event(void);

/* After a fault between the first two of these, jit_pass_event must go on at the third. */
extern __attribute__((visibility("hidden"))) const uint8_t jit_writes_start[], jit_writes_end[],
    jit_leave_saved[];

#endif
#endif
