/* The JIT, as replay sees it. It runs the program in this process's memory
 * until something happens that it cannot deal with by itself.
 *
 * At the start of every block, all of the program's registers and flags hold their true values.
 */
#ifndef JIT_JIT_H
#define JIT_JIT_H

#include "slice/contract/direct.h"
#include "slice/contract/job.h"
#include "slice/jit/cache/parameters.h"
#include "slice/x86/instruction.h"

#include <signal.h>
#include <superdbi.h>
#include <ucontext.h>

struct jit;

enum stop_kind {
    STOP_INSTRUCTION,    /* the pc is past an instruction of kind `flow`; see below */
    STOP_PROBE,          /* the probe's tests passed, at the start of its block */
    STOP_SPIN,           /* the awaited spin site has been passed, and a block starts at the pc */
    STOP_FAULT,          /* the instruction at the pc raised `signal` */
    STOP_UNTRANSLATABLE, /* no block starts at the pc, because of `obstacle` */
    STOP_MARK,           /* the instruction at the pc has `mark` */
    STOP_COUNTDOWN,      /* the countdown is at 0; dead status flags may have been cleared */
    STOP_HALT,           /* as asked, and a block starts at the pc */
    STOP_RAISED,         /* the tool has raised a signal, and a block starts at the pc */
    STOP_INTERRUPTED,
    STOP_ENDED, /* by the tool */
};

/* The kinds from FLOW_SYSCALL to FLOW_TIMESTAMP are counted but left to the caller. xgetbv
 * and the FLOW_SAVE kinds have run, and the latter stored at `address`. After a fault or an
 * interruption only the pc can be trusted; in a direct run, after a fault, all but dead flags. */
struct jit_stop {
    enum stop_kind kind;
    enum flow flow;
    enum mark mark;
    int signal, cause; /* si_code */
    guest_addr address;
    const uint8_t *overwritten; /* the x87's slots before an fxsave, if the runtime notes them */
    const char *obstacle;
    enum page_task page_task; /* after jit_catch_wait */
};

/* `arena` is JIT_ARENA_BYTES of zeroed, shared, writable and executable memory. Returns NULL
 * on a processor without XSAVE. */
struct jit *jit_create(void *arena, const struct sdbi_tool *tool, struct jit_traits traits,
                       struct slice_counters *counters);

struct registers *jit_registers(struct jit *jit);
struct vector_state *jit_vectors(struct jit *jit);
const sdbi_context *jit_context(const struct jit *jit);

/* Call first in each process: drops the translations of code that is no longer what it was.
 * `careful` does without liveness, and checks the target of every indirect branch. */
void jit_begin(struct jit *jit, bool careful);

/* Call before jit_begin. With `wants_halt`, the JIT runs the program itself: it gives STOP_HALT
 * soon after that word is set, and STOP_SPIN after each `pause`. With NULL, it replays. */
void jit_set_direct(struct jit *jit, const volatile uint32_t *wants_halt);

/* For a direct run: the instructions that give STOP_FAULT, as a bit for each enum flow. */
void jit_set_faulting_flows(struct jit *jit, unsigned flows);

/* After STOP_INSTRUCTION or STOP_FAULT: where that instruction starts. */
guest_addr jit_last_instruction(struct jit *jit);

/* Whether a block has begun and not ended, so that the registers are not the program's. */
bool jit_is_amid_block(const struct jit *jit);

/* For a process that has taken over the lane from one that died in translated code. */
void jit_give_up_block(struct jit *jit);

/* As code_map_let_engine_read. */
void jit_let_engine_read(const struct jit *jit, bool lets);

/* Goes on from where `from` has stopped, and may stop at the same mark again. Both JITs have begun.
 * Only a JIT that counts down can take over at STOP_COUNTDOWN. */
void jit_take_over(struct jit *jit, struct jit *from);

/* For a JIT that counts down: it stops once that many more instructions have completed. */
#define JIT_COUNTDOWN_MAX ((uint64_t)1 << 55)
void jit_set_countdown(struct jit *jit, uint64_t instructions);
uint64_t jit_countdown(const struct jit *jit);

/* Makes a new block start at the pc, even after a stop at a mark or inside a block. */
void jit_start_afresh(struct jit *jit);

/* Whether an action is running; and if so, how many of its block's instructions are yet to run. */
bool jit_is_in_action(const struct jit *jit);
uint64_t jit_instructions_ahead(struct jit *jit);

/* Whether any of `range` was executable when the JIT last looked. */
bool jit_holds_code(const struct jit *jit, struct range range);
bool jit_holds_code_of(const struct jit *jit, uint64_t inode);

/* Call after a change to mappings in `range` that were or are executable. */
void jit_mappings_changed(struct jit *jit, struct range range);

struct jit_stop jit_run(struct jit *jit);

/* The same, but does not stop at the events that it can pass from `offer`, which it updates. */
struct jit_stop jit_run_with_events(struct jit *jit, struct event_offer *offer);

/* Call after STOP_INSTRUCTION, once the registers hold its result: runs the actions after it. */
void jit_finish_instruction(struct jit *jit);

/* Asks for STOP_PROBE at each start of the block at `pc` at which both tests pass. */
void jit_set_probe(struct jit *jit, guest_addr pc, const struct probe_test tests[2]);

void jit_remove_probe(struct jit *jit);

/* The flags that STOP_PROBE reports truly. The block overwrites the others unread. */
uint64_t jit_probe_flags(const struct jit *jit);

/* Says where the master faulted, for the rest of the slice. Only such a fault in a block with
 * actions is sure to leave the counts and the pc exact. */
void jit_expect_fault(struct jit *jit, guest_addr pc);

/* Makes `site` a spin site whose passes have `length` instructions. The second asks for STOP_SPIN
 * after each pass of such a site, or with 0 of none. */
void jit_add_spin_site(struct jit *jit, guest_addr site, uint32_t length);
void jit_await_spin(struct jit *jit, guest_addr site);
/* In a direct run, in the place of that. */
void jit_await_any_spin(struct jit *jit, bool awaits);

/* The instructions of the passes since the last call, or since jit_begin. */
uint64_t jit_take_spun(struct jit *jit);

/* Hands the tool what its buffers hold. */
void jit_deliver_records(struct jit *jit);

/* Hands the tool all that has been counted and recorded, and empties its filters. */
void jit_deliver_all(struct jit *jit);

/* Hands the tool the last thread's records, and if it `needs_counts`, its counts too. */
void jit_switch_thread(struct jit *jit, uint64_t number, bool needs_counts);

/* Removes the probe, and hands the tool what has been counted and recorded. */
void jit_end(struct jit *jit);

/* Calls `take`, in order, with the parts of the arena that may have been written. It allocates
 * nothing. */
void jit_each_used(const struct jit *jit, void (*take)(struct range range));

void jit_write_perf_map(struct jit *const *jits, size_t count);

/* The rest is for signal handlers, and uses no thread-local data. */

/* Returns false if the fault is a crash of the tool or the engine. After a fault of the program,
 * jit_run returns once the handler has. */
bool jit_catch_fault(struct jit *jit, const siginfo_t *info, ucontext_t *interrupted);

/* The same for a thread that sleeps in a page fault. The stop's signal is SIGNAL_TO_YIELD. Returns
 * false unless the fault is in translated code. */
bool jit_catch_wait(struct jit *jit, ucontext_t *interrupted);

/* For such a crash: calls the tool's handler, if it has one. Returns whether that has mended it.
 * `jit` is NULL in a job with no program. */
bool jit_offer_fault(const struct jit *jit, const siginfo_t *info, ucontext_t *interrupted);

/* Whether the tool has called a function of the program's that could not return natively. */
bool jit_awaits_own_frame(void);

/* Makes jit_run_with_events stop at the next event. */
void jit_withdraw_events(struct jit *jit);

/* Makes jit_run return, if the slice has run `block_limit` blocks. */
void jit_interrupt(struct jit *jit, ucontext_t *interrupted, uint64_t block_limit);

/* Call again and again while a halt is wanted. */
void jit_hurry_to_halt(struct jit *jit, const ucontext_t *interrupted);

bool jit_runs_translated_code(const struct jit *jit);

/* A number that grows whenever the program runs, or an action returns to the engine. */
uint64_t jit_progress(const struct jit *jit);

struct jit_whereabouts {
    guest_addr pc;     /* the instruction whose action is running, or where the program stands */
    uint64_t routine;  /* the tool's routine whose inlined copy is running, or 0 */
    uint64_t original; /* the tool's instruction whose copy is running in a full call, or 0 */
};

struct jit_whereabouts jit_locate(struct jit *jit, const ucontext_t *interrupted);

/* For when the tool's JITs do not go on where they stopped: every thread's tag becomes 0. */
void jit_forget_tags(void);

#endif
