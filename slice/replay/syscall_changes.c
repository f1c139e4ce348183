#include "slice/replay/syscall_changes.h"

#include "slice/plan/changes.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/variants.h"
#include "tools/sdk/tool.h"

#include <stdlib.h>
#include <utlist.h>

static const enum gpr syscall_registers[] = {RDI, RSI, RDX, R10, R8, R9};

/* A call that is under way with other arguments than the program's. rsp tells threads, and a
 * handler's calls, apart. */
struct changed_call {
    guest_addr pc, rsp;
    uint64_t own[COUNT_OF(syscall_registers)], given[COUNT_OF(syscall_registers)];
    struct changed_call *next;
};

static struct changed_call *changed_calls;

static enum {
    IN_NO_CALLBACK,
    IS_BEFORE,
    IS_SKIPPED,
    IS_AFTER,
} phase;

static struct changed_call *find_changed(const struct registers *registers)
{
    struct changed_call *changed;
    LL_FOREACH (changed_calls, changed) {
        if (changed->pc == registers->pc && changed->rsp == registers->gpr[RSP])
            break;
    }
    return changed;
}

/* The kernel restarts a call with the arguments that it was given. Other values mean a new call,
 * after a handler has jumped out of that one. */
void syscall_changes_undo(void)
{
    struct registers *registers = variants_registers();
    struct changed_call *changed = find_changed(registers);
    if (changed == NULL)
        return;
    bool is_same = true;
    for (size_t i = 0; i < COUNT_OF(syscall_registers); i++)
        is_same &= registers->gpr[syscall_registers[i]] == changed->given[i];
    for (size_t i = 0; is_same && i < COUNT_OF(syscall_registers); i++)
        registers->gpr[syscall_registers[i]] = changed->own[i];
    LL_DELETE(changed_calls, changed);
    free(changed);
}

void sdbi_change_syscall(const sdbi_syscall *call)
{
    changes_require_direct("sdbi_change_syscall");
    struct registers *registers = variants_registers();
    if (phase == IS_AFTER) {
        registers->gpr[RAX] = (uint64_t)call->result;
        return;
    }
    if (phase != IS_BEFORE || call->number == -1)
        tool_misuse(
            "sdbi_change_syscall is for before_syscall and after_syscall, and not for a call "
            "that is skipped, or made through int 0x80");
    struct changed_call *changed = find_changed(registers);
    if (changed == NULL) {
        changed = tool_allocate(sizeof *changed);
        *changed = (struct changed_call){.pc = registers->pc, .rsp = registers->gpr[RSP]};
        for (size_t i = 0; i < COUNT_OF(syscall_registers); i++)
            changed->own[i] = registers->gpr[syscall_registers[i]];
        LL_PREPEND(changed_calls, changed);
    }
    registers->gpr[RAX] = (uint64_t)call->number;
    for (size_t i = 0; i < COUNT_OF(syscall_registers); i++)
        registers->gpr[syscall_registers[i]] = changed->given[i] = call->arguments[i];
}

void sdbi_skip_syscall(int64_t result)
{
    changes_require_direct("sdbi_skip_syscall");
    if (phase != IS_BEFORE && phase != IS_SKIPPED)
        tool_misuse("sdbi_skip_syscall is for before_syscall");
    syscall_changes_undo();
    variants_registers()->gpr[RAX] = (uint64_t)result;
    phase = IS_SKIPPED;
}

static void call_back(void (*callback)(const sdbi_syscall *call), const sdbi_syscall *call)
{
    runtime.changeable = (sdbi_context *)jit_context(variants_jit());
    if (callback != NULL && runtime_shows_events())
        callback(call);
    runtime.changeable = NULL;
}

bool syscall_changes_before(const struct sdbi_tool *tool, const sdbi_syscall *call)
{
    phase = IS_BEFORE;
    call_back(tool->before_syscall, call);
    const bool is_made = phase == IS_BEFORE;
    phase = IN_NO_CALLBACK;
    if (is_made)
        variants_registers()->pc = call->address;
    return is_made;
}

void syscall_changes_after(const struct sdbi_tool *tool, const sdbi_syscall *call)
{
    phase = IS_AFTER;
    call_back(tool->after_syscall, call);
    phase = IN_NO_CALLBACK;
}
