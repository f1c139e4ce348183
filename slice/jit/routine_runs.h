/* One run of a changing routine. It has a stack of its own, since it may wait for a function of the
 * program, while which other threads' routines come and go in any order. */
#ifndef JIT_ROUTINE_RUNS_H
#define JIT_ROUTINE_RUNS_H

#include "slice/jit/engine.h"
#include "slice/plan/hooks/returns.h"
#include "slice/plan/hooks/tracking.h"

/* Why a routine has stopped running. */
enum run_state {
    RUN_FINISHED,    /* the program goes on behind the routine's action */
    RUN_LEFT,        /* it goes on at its pc */
    RUN_CALLING,     /* the same, until the awaited return */
    RUN_CALLING_OWN, /* a replacement's original: behind the action, until that return */
};

struct routine_run {
    struct awaited_return awaited;
    enum run_state state;
    void *stack_pointer;
    struct routine_run *next_free;

    uint64_t routine, arguments[SDBI_MAX_VALUES];
    sdbi_function *replaced;       /* or NULL */
    const sdbi_function *bypassed; /* whose replacement the awaited call has yet to pass */
    guest_addr pc, rsp;            /* at the action */

    /* Its action, and what the code behind that needs. */
    struct jit *jit;
    uint64_t flushes;
    struct exit exit;
    guest_addr indirect_target;
    struct tracking_outcome outcome;
    bool is_in_block; /* the program stands at the action, and the counts expect it to go on */
};

/* changes.c. The first ends the tool unless a changing routine is running, and gives its run. The
 * second is for that routine: it returns when the awaited call has. */
struct routine_run *run_require(const char *function);
void run_stop(enum run_state state);

/* routine_stacks.S. The first saves rsp and goes on where `to` was saved. The second is entered
 * with a struct original in r11, and passes its arguments to the third, of program_calls.c. */
struct spilled_call;
void run_switch_stack(void **from, void *to);
void run_enter_original(void);
sdbi_result run_call_original(const struct spilled_call *call);

#endif
