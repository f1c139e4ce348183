/* The loop of a direct job: run to the next instruction that needs the kernel or the tracer, hand
 * the thread over, and apply the tracer's notes. */
#include "slice/replay/direct/direct.h"

#include "slice/plan/changes.h"
#include "slice/plan/hooks/hooks.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/debug/halting.h"
#include "slice/replay/direct/interception.h"
#include "slice/replay/effects.h"
#include "slice/replay/windows/window_cursor.h"
#include "slice/x86/xstate.h"

#include <sys/mman.h>
#include <x86intrin.h>

enum {
    DOOR_SAVED_REGISTERS = 6,
    SYSCALL_BYTES = 2,
    /* A loop may pause many times between two looks, and a switch costs as much as this many. */
    PAUSES_FOR_A_YIELD = 32,
};

/* Shared with door.S. */
_Alignas(64) struct vector_state door_vectors;
uint64_t door_stack_pointer;
uint32_t door_vector_mask;
void door_hand_over(void);
void door_enter(void);

static struct mailbox mailbox;

static struct {
    const struct sdbi_tool *tool;
    struct job *job;
    void (*flush)(void);
    bool has_registers;
    bool is_taking_notes;
    bool owes_call;  /* the pc is past a call that the tracer has not been given */
    bool owes_notes; /* since a stop for gdb, whose block is being left */
    bool is_over;    /* the tracer has ended the job */
    unsigned pauses;
    guest_addr last_obstacle;
} direct;

struct mailbox *direct_open_door(void (*start)(void), void (*flush)(void), uint64_t stack_top)
{
    uint64_t *stack = (uint64_t *)(stack_top & -16UL);
    *--stack = 0; /* as if `start` had been called */
    *--stack = (uint64_t)start;
    door_stack_pointer = (uint64_t)(stack - DOOR_SAVED_REGISTERS);
    door_vector_mask = xstate_layout()->registers;
    direct = (__typeof__(direct)){.flush = flush};
    mailbox.door = (uint64_t)door_enter;
    mailbox.fs_base = (uint64_t)__builtin_thread_pointer();
    mailbox.note_count = mailbox.briefing.version = mailbox.wants_yield = 0;
    mailbox.intercepted = interception_mask();
    mailbox.is_at_rest = true;
    runtime.lacks_memory = &mailbox.lacks_memory;
    variants_run_directly(&mailbox.wants_yield);
    return &mailbox;
}

static void hand_over(enum hand_over reason)
{
    halting_note_hand_over();
    direct.flush();
    mailbox.reason = reason;
    mailbox.awaits_return = jit_awaits_own_frame();

    mailbox.intercepted = interception_mask();
    mailbox.has_registers = direct.has_registers && !direct.is_taking_notes;
    if (mailbox.has_registers) {
        mailbox.registers = *variants_registers();
        door_vectors = *jit_vectors(variants_jit());
    }
    if (direct.has_registers)
        jit_let_engine_read(variants_jit(), false);
    mailbox.is_at_rest = true;
    door_hand_over();
    mailbox.is_at_rest = false;
    jit_let_engine_read(variants_jit(), true);
}

static void set_registers(const struct registers *registers)
{
    *variants_registers() = *registers;
    variants_registers()->flags &= FLAGS_PROGRAM;
    jit_start_afresh(variants_jit());
    direct.has_registers = true;
}

static void note_code(const struct mapping_record *code)
{
    if (runtime.has_program &&
        ((code->protection & PROT_EXEC) || jit_holds_code(variants_jit(), code->range)))
        jit_mappings_changed(variants_jit(), code->range);
}

static void note_file(uint64_t inode)
{
    if (jit_holds_code_of(variants_jit(), inode))
        note_code(&(struct mapping_record){.range = {0, UINT64_MAX}});
}

static void note_return(const struct event_record *call)
{
    const struct registers before = *variants_registers();
    syscall_callbacks_after(direct.tool, call);
    interception_note_return(&before);
}

static void note_handler(const struct note *note)
{
    interception_mend_frame(note->handler.frame.start, note->handler.is_for_fault);
    hooks_end_slice(
        &(struct end_record){.kind = note->handler.is_for_fault ? END_AT_FAULT : END_AT_ONCE,
                             .state.registers = *variants_registers(),
                             .signal_frame = note->handler.frame});
}

/* Returns whether the tracer waits for a verdict. */
static bool apply_note(const struct note *note)
{
    switch (note->kind) {
    case NOTE_REGISTERS:
        set_registers(&note->registers);
        break;
    case NOTE_THREAD:
        thread_callbacks_apply(direct.tool, &note->thread);
        break;
    case NOTE_RETURN:
        note_return(&note->call);
        break;
    case NOTE_CODE:
        note_code(&note->code);
        break;
    case NOTE_FILE:
        note_file(note->inode);
        break;
    case NOTE_SIGNAL:
        interception_announce_handler();
        mailbox.delivers = interception_judge(&note->signal.info, note->signal.has_handler);
        break;
    case NOTE_SPIN_SITE:
        if (runtime.has_program)
            jit_add_spin_site(variants_jit(), note->spin.site, note->spin.length);
        break;
    case NOTE_HANDLER:
        note_handler(note);
        break;
    default:
        direct.job->facts.hands_down_calls = note->end.hands_down_calls;
        direct.is_over = true;
    }
    return note->kind == NOTE_SIGNAL;
}

static bool apply_notes(void)
{
    bool owes_verdict = false;
    direct.is_taking_notes = true;
    *jit_vectors(variants_jit()) = door_vectors;
    for (size_t i = 0; i < mailbox.note_count; i++)
        owes_verdict |= apply_note(&mailbox.notes[i]);
    interception_announce_handler();
    mailbox.note_count = 0;
    direct.is_taking_notes = false;
    interception_forget_return();
    return owes_verdict;
}

static void take_notes(void)
{
    while (apply_notes() && !direct.is_over)
        hand_over(HAND_OVER_VERDICT);
    direct.owes_notes = false;
    halting_note_entry();
}

static bool pause_midway(void)
{
    hand_over(HAND_OVER_STOP);
    const struct note *first = mailbox.notes;
    direct.owes_notes =
        mailbox.note_count != (mailbox.note_count > 0 && first->kind == NOTE_REGISTERS &&
                               first->registers.pc == variants_registers()->pc);
    if (direct.owes_notes)
        mailbox.wants_yield = true;
    else
        apply_notes();
    return !direct.owes_notes;
}

void direct_begin(const struct sdbi_tool *tool, const struct job *job)
{
    halting_begin(tool, job, &mailbox.briefing, pause_midway);
}

static void visit_tracer(enum hand_over reason)
{
    hand_over(reason);
    take_notes();
}

static void on_syscall(enum flow flow)
{
    struct registers *registers = variants_registers();
    if (flow == FLOW_SYSCALL) {
        registers->gpr[RCX] = registers->pc;
        registers->gpr[R11] = registers->flags;
    }
    direct.owes_call = true;
    const bool is_made = syscall_callbacks_before(direct.tool, flow);
    jit_finish_instruction(variants_jit());
    window_cursor_update();
    direct.owes_call = false;
    if (is_made && halting_lets_call())
        visit_tracer(flow == FLOW_SYSCALL ? HAND_OVER_CALL : HAND_OVER_CALL_32);
}

/* rdtscp ends in 0xf9, and rdtsc in 0x31. */
static void read_counter(struct registers *registers)
{
    unsigned core;
    const bool tells_core = *(const uint8_t *)(registers->pc - 1) == 0xf9;
    const uint64_t ticks = tells_core ? __rdtscp(&core) : __rdtsc();
    registers->gpr[RAX] = (uint32_t)ticks;
    registers->gpr[RDX] = ticks >> 32;
    if (tells_core)
        registers->gpr[RCX] = core;
}

static void on_instruction(enum flow flow)
{
    if (flow == FLOW_SYSCALL || flow == FLOW_SYSCALL_32) {
        on_syscall(flow);
        return;
    }
    if (flow == FLOW_TIMESTAMP && mailbox.may_read_counter) {
        read_counter(variants_registers());
    } else if (flow <= FLOW_TIMESTAMP) {
        variants_registers()->pc = jit_last_instruction(variants_jit());
        visit_tracer(HAND_OVER_INPUT);
    }
    if (!direct.is_over)
        jit_finish_instruction(variants_jit());
    window_cursor_update();
}

/* A stack that is executable grows with no call, so the JIT first looks at the mappings again. */
static void on_obstacle(void)
{
    const guest_addr pc = variants_registers()->pc;
    const bool has_looked = direct.last_obstacle == pc;
    direct.last_obstacle = has_looked ? 0 : pc;
    if (has_looked || page_floor(pc) == VSYSCALL_PAGE)
        visit_tracer(HAND_OVER_FAULT);
    else
        jit_mappings_changed(variants_jit(), (struct range){page_floor(pc), page_ceiling(pc + 1)});
}

static void on_fault(const struct jit_stop *stop)
{
    if (changes_undo_moves(variants_registers()) && stop->signal != SIGNAL_TO_YIELD) {
        /* Natively the instruction would make another access. */
        const bool is_access = stop->signal == SIGSEGV || stop->signal == SIGBUS;
        runtime.raised = (sdbi_signal){stop->signal, stop->cause,
                                       is_access ? stop->address : variants_registers()->pc, false};
        return;
    }
    if (stop->signal == SIGTRAP) /* it has completed, and the kernel must see it once more */
        variants_registers()->pc = jit_last_instruction(variants_jit());
    window_cursor_update();
    mailbox.page_task = stop->page_task;
    visit_tracer(stop->signal == SIGNAL_TO_YIELD ? HAND_OVER_PAGE : HAND_OVER_FAULT);
}

static unsigned find_faulting_flows(void)
{
    return (mailbox.faults_at & FAULTS_AT_CPUID ? 1U << FLOW_CPUID : 0) |
           (mailbox.faults_at & FAULTS_AT_TIMESTAMP ? 1U << FLOW_TIMESTAMP : 0);
}

static void run_to_next_stop(void)
{
    jit_set_faulting_flows(variants_jit(), find_faulting_flows());
    jit_await_any_spin(variants_jit(), mailbox.heeds_spins);
    thread_callbacks_resume(direct.tool);
    const struct jit_stop stop = jit_run(variants_jit());
    switch (stop.kind) {
    case STOP_INSTRUCTION:
        on_instruction(stop.flow);
        break;
    case STOP_FAULT:
        on_fault(&stop);
        break;
    case STOP_UNTRANSLATABLE:
        if (!halting_take_mark())
            on_obstacle();
        break;
    case STOP_RAISED:
        window_cursor_update();
        interception_aim_at_fault();
        visit_tracer(HAND_OVER_FAULT);
        break;
    case STOP_HALT:
        if (!direct.owes_notes)
            visit_tracer(HAND_OVER_YIELD);
        break;
    case STOP_SPIN:
        if (mailbox.heeds_spins && ++direct.pauses % PAUSES_FOR_A_YIELD == 0)
            visit_tracer(HAND_OVER_SPIN);
        break;
    case STOP_MARK:
        if (halting_is_wanted())
            halting_take_mark();
        else
            window_cursor_pass_mark();
        break;
    case STOP_COUNTDOWN:
        window_cursor_update();
        break;
    default:
        break;
    }
}

enum outcome direct_run(const struct sdbi_tool *tool, struct job *job)
{
    direct.tool = tool;
    direct.job = job;
    mailbox.is_at_rest = false;
    thread_callbacks_begin();
    take_notes();
    thread_callbacks_note_running();
    while (!direct.is_over && !runtime.ended &&
           (!window_cursor_is_over() || jit_awaits_own_frame())) {
        if (halting_is_due())
            visit_tracer(HAND_OVER_STOP);
        else
            run_to_next_stop();
        if (direct.owes_notes)
            take_notes();
    }
    if (direct.is_over) {
        window_cursor_update();
        thread_callbacks_finish(tool);
    }
    return runtime.ended    ? OUTCOME_SAMPLED
           : direct.is_over ? OUTCOME_VERIFIED
                            : OUTCOME_PAST_WINDOWS;
}

void direct_leave(bool ends_process)
{
    const bool is_lost = direct.has_registers && jit_is_amid_block(variants_jit());
    if (direct.owes_call)
        variants_registers()->pc -= SYSCALL_BYTES;
    for (;;)
        hand_over(!is_lost ? HAND_OVER_END : ends_process ? HAND_OVER_EXIT : HAND_OVER_LOST);
}

bool direct_can_conclude(void)
{
    return direct.has_registers && (mailbox.is_at_rest || jit_runs_translated_code(variants_jit()));
}

void direct_conclude(void)
{
    if (!mailbox.is_at_rest)
        jit_give_up_block(variants_jit());
    apply_notes();
    thread_callbacks_finish(direct.tool);
}
