/* Tells the tool of the program's system calls, and of its threads, as the journal is replayed. */
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/effects.h"
#include "slice/replay/syscall_changes.h"
#include "tools/sdk/results/threads.h"

#include <sys/syscall.h>
#include <utarray.h>

static UT_array ending_last = {.icd.sz = sizeof(struct thread_record)};

static bool running_has_ended;
static bool has_run; /* the program has run in this lane */

static sdbi_syscall describe(const struct registers *registers, bool is_32_bit)
{
    const uint64_t *gpr = registers->gpr;
    return (sdbi_syscall){
        .address = registers->pc,
        .number = is_32_bit ? -1 : (int32_t)gpr[RAX], /* the kernel reads eax alone */
        .arguments = {gpr[RDI], gpr[RSI], gpr[RDX], gpr[R10], gpr[R8], gpr[R9]},
    };
}

bool syscall_callbacks_are_wanted(const struct sdbi_tool *tool)
{
    return (tool->before_syscall != NULL || tool->after_syscall != NULL) && !runtime.is_hidden;
}

bool syscall_callbacks_before(const struct sdbi_tool *tool, enum flow flow)
{
    syscall_changes_undo();
    if (!syscall_callbacks_are_wanted(tool))
        return true;
    jit_deliver_records(variants_jit());
    sdbi_syscall call = describe(variants_registers(), flow == FLOW_SYSCALL_32);
    return syscall_changes_before(tool, &call);
}

void syscall_callbacks_after(const struct sdbi_tool *tool, const struct event_record *event)
{
    sdbi_syscall call = describe(&event->before, event->kind == EVENT_SYSCALL_32);
    call.result = (int64_t)event->after[RAX];
    syscall_changes_undo();
    if (call.number != SYS_rt_sigreturn)
        syscall_changes_after(tool, &call);
}

void thread_callbacks_begin(void)
{
    utarray_clear(&ending_last);
}

/* A tool that sees the whole run may keep something for each thread, wherever that starts. */
static bool is_told(const struct sdbi_tool *tool)
{
    return tool->reduce != NULL || !sdbi_is_serial() ? runtime_shows_events() : !runtime.ended;
}

static void switch_quietly(const struct sdbi_tool *tool, uint64_t number, int system_id)
{
    jit_switch_thread(variants_tools_jit(), number,
                      tool->thread_state_size > 0 || tool->thread_exit != NULL);
    jit_switch_thread(variants_jit(), number, false);
    threads_switch(number, system_id);
}

static void switch_to(const struct sdbi_tool *tool, uint64_t number, int system_id)
{
    switch_quietly(tool, number, system_id);
    if (tool->thread_switch != NULL)
        tool->thread_switch(number);
}

static void end_thread(const struct sdbi_tool *tool, const struct thread_record *record)
{
    if (tool->thread_exit == NULL || !is_told(tool))
        return;
    uint64_t running = sdbi_thread_id();
    int running_id = sdbi_thread_system_id();
    switch_to(tool, record->number, record->system_id);
    tool->thread_exit(record->number);
    running_has_ended |= record->number == running;
    (running_has_ended ? switch_quietly : switch_to)(tool, running, running_id);
}

void thread_callbacks_note_running(void)
{
    has_run = true;
}

void thread_callbacks_apply(const struct sdbi_tool *tool, const struct thread_record *record)
{
    if (record->change == THREAD_STARTS) /* a child returns from its parent's call */
        syscall_changes_undo();
    threads_note_sole(record->is_sole);
    running_has_ended &= record->change == THREAD_ENDS || record->change == THREAD_ENDS_LAST;
    if (record->change == THREAD_ENDS_LAST) {
        utarray_push_back(&ending_last, record);
    } else if (record->change == THREAD_ENDS) {
        /* Or else an execve has ended the thread, and the tool has been started anew since. */
        if (!sdbi_is_serial() || has_run)
            end_thread(tool, record);
    } else if (record->change == THREAD_STARTS && tool->thread_start != NULL && is_told(tool)) {
        switch_quietly(tool, record->number, record->system_id);
        runtime.changeable = (sdbi_context *)jit_context(variants_jit());
        tool->thread_start(record->number);
        runtime.changeable = NULL;
    } else {
        switch_to(tool, record->number, record->system_id);
    }
}

void thread_callbacks_resume(const struct sdbi_tool *tool)
{
    if (tool->thread_resume == NULL || !runtime_shows_events() ||
        variants_current() > VARIANT_TOOL_COUNTDOWN)
        return;
    tool->thread_resume(&runtime.since);
    runtime.since = (sdbi_resumption){0};
}

void thread_callbacks_finish(const struct sdbi_tool *tool)
{
    UT_FOREACH (const struct thread_record, record, &ending_last)
        end_thread(tool, record);
}
