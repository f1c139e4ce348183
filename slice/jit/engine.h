/* The state behind jit.h, shared by the files of this folder. */
#ifndef JIT_ENGINE_H
#define JIT_ENGINE_H

#include "slice/express/express.h"

struct jit {
    struct translator translator;
    struct express *express;
    code_offset actions_after;     /* of the last STOP_INSTRUCTION, or 0 */
    uint64_t blocks_harvested;     /* in this slice */
    size_t translations_harvested; /* how many there were the last time */
    uint64_t reinstrumentations;   /* that it has carried out */
    uint64_t services, entries;
    uint64_t mapping_changes; /* in this slice, that it has heard of */
    code_offset past_mark;    /* where to go on after STOP_MARK, or 0 */

    /* The countdown has ended inside the block at `origin`, so that runs in pieces. */
    struct {
        guest_addr origin; /* or 0 */
        size_t done;
    } split;
    size_t pieces;        /* in the cache */
    uint64_t counted_for; /* all countdowns in this slice, less what was left of the earlier */

    struct {
        bool wanted, installed;
        bool just_stopped; /* so this visit to its block is over with */
        uint64_t version;  /* of its tests; 0 unless it is wanted */
        guest_addr pc;
        const uint8_t *behind; /* the block's code, once it is installed */
        struct probe_test tests[2];
    } probe;

    /* Read by signal handlers. */
    volatile bool in_cache;        /* or in a routine that was called from there */
    volatile guest_addr served_pc; /* whose action the engine is serving, or 0 */

    struct exit served; /* while that is not 0 */
    guest_addr expected_fault;

    /* Set by them. */
    bool steps_unaligned;
    volatile sig_atomic_t interrupted;
    volatile struct {
        int signal;
        guest_addr address;
        code_offset code;
    } fault;
};

/* jit.c: hands the tool what has been gathered, and empties the cache. */
void engine_flush(struct jit *jit);

/* Installs the probe if its block has a translation; it is tried again until then. */
void engine_maintain_probe(struct jit *jit);

/* pieces.c */

/* For EXIT_COUNTDOWN. Returns whether it is at 0. */
bool pieces_on_countdown(struct jit *jit, struct exit exit);

/* Makes the split block's next piece ready. Returns false if the countdown is at 0. */
bool pieces_prepare(struct jit *jit);

/* harvest.c: these hand the tool what translated code has gathered for it. */
void harvest_adds(const struct cache *cache, size_t first, size_t end, uint64_t times);
size_t harvest_end_of_adds(const struct cache *cache, const struct translation *translation);
void harvest_buffer(struct jit *jit, size_t buffer);
void harvest_all(struct jit *jit);

/* faults.c: the block at `code` was left midway. Counts the part that completed, and sets the pc.
 * `at_instruction` says that it was left at the instruction itself, not in one of its actions. */
void account_for_leaving(struct jit *jit, code_offset code, bool completed, bool at_instruction);
struct jit_stop account_for_fault(struct jit *jit);

/* A program may have rdtsc or cpuid fault. If the master's did at this exit, makes that the fault.
 */
bool is_trapped_by_program(struct jit *jit, struct exit exit);

#endif
