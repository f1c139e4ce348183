/* Frees the program's registers and flags for the code of actions, by spilling them.
 *
 * Spills are restored lazily, when the program next needs them, so that the actions of a block
 * share the cost. In tier 1 none outlasts its block. Code that may be skipped or repeated stands
 * between spills_fork and spills_join, so that all paths agree on where things are.
 */
#ifndef ACTIONS_SPILLS_H
#define ACTIONS_SPILLS_H

#include "slice/contract/job.h"
#include "slice/jit/cache/cache.h"

struct spills {
    uint16_t spilled; /* the registers whose values are in the context */
    uint16_t saved;   /* those, and others of which the context has a true copy */
    int clock;        /* the register that holds the LRUs' clock, if any */
    bool flags_spilled;
    bool flags_in_rax; /* the spilled flags; otherwise they are in the context */

    /* A register may hold a buffer's cursor, past which `pending` bytes have been written. */
    int cursor;
    unsigned buffer, pending;
};

/* How things stand between blocks: `spilled` includes the clock's register. */
static inline struct spills spills_between_blocks(uint16_t spilled, int clock)
{
    return (struct spills){spilled, spilled, clock, .cursor = NO_REGISTER};
}

#define NO_SPILLS spills_between_blocks(0, NO_REGISTER)

/* The state of one block's emission, shared by the files of this folder. */
struct action_writer {
    struct cache *cache;
    struct slice_counters *counters;
    bool careful;
    bool checks_targets; /* two executable addresses may agree in their low 32 bits */
    bool is_precise;     /* an instruction may fault, so no touch of an LRU is made early */
    bool is_direct;      /* the registers at a fault must be known */
    bool is_in_tier2;
    bool repeats_singly; /* the code that is being written is one step of a `rep` */
    const struct basic_block *bb;
    const struct sdbi_insn *insn; /* the current instruction */
    size_t point;                 /* its index, or one more once it has run */
    size_t horizon;               /* the last instruction that spills are chosen for */
    uint16_t dead_registers, dead_flags;
    enum where where;
    struct spills spills;
    uint16_t busy;         /* registers that the current action is using */
    struct spills wanted;  /* after the block, most likely */
    uint64_t stamped_lrus; /* a bit for each, modulo 64, that may have used the clock's value */
};

/* Goes to the point before instruction `point`, and forgets what is dead there. */
void spills_move_to(struct action_writer *w, size_t point);

/* Goes to a point between blocks, where all registers are live. */
void spills_move_to_edge(struct action_writer *w, uint16_t live_flags);

/* Each of these makes registers busy and free to overwrite. spills_reserve gives neither rax, which
 * saving the flags needs, nor rsp. */
enum gpr spills_reserve(struct action_writer *w);
void spills_reserve_these(struct action_writer *w, uint16_t registers);

/* Returns a busy register that holds the program's `reg`: itself, or a copy. */
enum gpr spills_read(struct action_writer *w, enum gpr reg);

/* Puts the program's `reg` into `to`, which has been reserved. */
void spills_copy(struct action_writer *w, enum gpr to, enum gpr reg);

/* Whether the flags may be changed as things stand. */
bool spills_flags_are_free(const struct action_writer *w);

void spills_reserve_flags(struct action_writer *w);
void spills_restore_flags(struct action_writer *w);
void spills_restore(struct action_writer *w, uint16_t registers);

/* Restores all that the program's instruction uses. */
void spills_restore_for(struct action_writer *w, const struct instruction *instruction);
void spills_restore_all(struct action_writer *w);

/* Returns the register that holds the LRUs' clock. */
enum gpr spills_hold_clock(struct action_writer *w);

/* How things stand from a lookup to its pad. */
struct spills spills_in_lookup(const struct cache *cache);

/* The registers that can be overwritten with no further spill. */
uint16_t spills_spare(const struct action_writer *w);

/* Returns the place of the buffer's next record, for which there is room. */
struct memory spills_claim_record(struct action_writer *w, unsigned buffer, unsigned size);

/* Moves the buffer's cursor past the records written, and lets its register go. */
void spills_store_cursor(struct action_writer *w);

/* Returns a state for spills_join to lead back to. */
struct spills spills_fork(struct action_writer *w);

/* Makes things stand as in `state`, which is from spills_fork or spills_between_blocks. */
void spills_join(struct action_writer *w, struct spills state);

/* Whether that would take no code. */
bool spills_agree(const struct action_writer *w, struct spills state);

/* fault_sites.c */

/* Call once code has been written from `start` on that may fault, or with `start` at the end of the
 * code before such is written. `borrowed` is from relocate_instruction. */
void fault_sites_note(struct action_writer *w, const uint8_t *start, int borrowed);

/* Once the actions after the instruction at `start` are written; see jit_catch_wait. */
void fault_sites_note_after_repeat(struct action_writer *w, const uint8_t *start);

/* The site that holds at `code`, which lies in the main code of either tier; or NULL. */
const struct fault_site *fault_sites_find(const struct cache *cache, code_offset code);

/* Turns the registers of a fault at `code`, in the context, into the program's. */
void fault_sites_restore(const struct fault_site *site, code_offset code,
                         struct jit_context *context);

static inline void fault_sites_note_here(struct action_writer *w)
{
    fault_sites_note(w, w->cache->hot.at, NO_REGISTER);
}

#endif
