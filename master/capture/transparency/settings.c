#include "master/capture/transparency/settings.h"

#include "master/capture/process/limits.h"
#include "master/os/proc.h"
#include "master/ptrace/launch.h"

#include <asm/prctl.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    XFEATURE_AMX = 3 << 17,
};

static uint64_t read_persona(const struct thread *t)
{
    char text[16];
    read_text(text, sizeof text, "/proc/%d/personality", t->tracee.pid);
    return number_after(text, "", 16, 0);
}

void settings_begin(struct thread *t)
{
    t->settings.hides_death_signal = true;
    t->settings.keeps_addresses_fixed = t->settings.hides_fixed_addresses =
        read_persona(t) & ~(uint64_t)personality(QUERY_PERSONALITY) & ADDR_NO_RANDOMIZE;
}

static void fix_addresses(struct thread *t, bool are_fixed)
{
    struct tracee *tracee = &t->tracee;
    if (!thread_may_inject(t) || tracee->regs.cs != CODE_SEGMENT_64 ||
        tracee_begin_injection(tracee, 0) != 0)
        return;
    long persona = TRACEE_CALL(tracee, SYS_personality, QUERY_PERSONALITY);
    if (persona >= 0 && ((persona & ADDR_NO_RANDOMIZE) != 0) != are_fixed &&
        TRACEE_CALL(tracee, SYS_personality, (uint64_t)persona ^ ADDR_NO_RANDOMIZE) >= 0)
        t->settings.hides_fixed_addresses = are_fixed;
    tracee_end_injection(tracee);
}

void settings_enter_exec(struct thread *t)
{
    if (t->settings.keeps_addresses_fixed && !t->settings.hides_fixed_addresses)
        fix_addresses(t, true);
}

void settings_finish_exec(struct thread *t)
{
    if (t->settings.has_own_persona && t->settings.hides_fixed_addresses)
        fix_addresses(t, false);
}

void settings_inherit(struct thread *child, const struct thread *parent)
{
    child->settings = parent->settings;
    child->settings.hides_death_signal = false;
    child->process->settings = process_memory_owner(parent->process)->settings;
}

/* Whether any of the range is shared or of a file. The executable has no view, but is below brk. */
static bool has_more_than_private_zeros(const struct thread *t, struct range range)
{
    const struct mapping_state *mappings = &t->process->mappings;
    if (range.start >= mappings->program_break && views_find(&mappings->views, range) == NULL)
        return false;
    struct regions regions = {0};
    bool is_found = false;
    if (address_space_read(t->tracee.pid, &regions) == 0) {
        EACH_ITEM (region, &regions)
            is_found |=
                ranges_overlap(region->range, range) && (region->shared || region->inode != 0);
    }
    free(regions.items);
    return is_found;
}

/* With MADV_FREE the kernel may drop pages at any time, or never; we choose never. With
 * MADV_MERGEABLE a page would not show as written. Each is replaced by harmless advice, whose range
 * the kernel checks in the same way. */
static void begin_advice(struct thread *t)
{
    const uint64_t *args = t->call.args;
    if ((int)args[2] == MADV_MERGEABLE)
        call_change_argument(&t->tracee, &t->call, 2, MADV_UNMERGEABLE);
    else if (args[1] != 0 &&
             has_more_than_private_zeros(t, (struct range){args[0], args[0] + args[1]}))
        syscall_rule_skip(&t->rule, -EINVAL);
    else /* the first came with Linux 5.4; the second does not refuse locked memory */
        call_change_argument(&t->tracee, &t->call, 2,
                             madvise(NULL, 0, MADV_COLD) == 0 ? MADV_COLD : MADV_WILLNEED);
}

static void begin_prctl(struct thread *t)
{
    const int option = (int)t->call.args[0];
    const uint64_t value = t->call.args[1];
    if (option == PR_SET_DUMPABLE && value == 0) /* or snapshots could not be read */
        syscall_rule_skip(&t->rule, 0);
    else if (option == PR_SET_TSC && (unsigned)value == PR_TSC_ENABLE)
        call_change_argument(&t->tracee, &t->call, 1, PR_TSC_SIGSEGV);
    else if (option == PRCTL_SET_MEMORY_MERGE)
        call_change_argument(&t->tracee, &t->call, 1, 0);
}

void settings_begin_call(struct thread *t)
{
    const struct call *call = &t->call;
    if (call->number == SYS_madvise)
        begin_advice(t);
    else if (call->number == SYS_prctl)
        begin_prctl(t);
    else if (t->rule.is_limit)
        limits_begin_call(t);
    else if (call->number == SYS_arch_prctl && (int)call->args[0] == ARCH_SET_CPUID &&
             t->process->tree->traps_cpuid)
        call_change_argument(&t->tracee, &t->call, 1, 0);
}

/* The program would have inherited superdbi's own, had it been started in superdbi's place. */
static int find_own_death_signal(void)
{
    int signal = 0;
    prctl(PR_GET_PDEATHSIG, &signal);
    return signal;
}

static void finish_prctl(struct thread *t)
{
    struct memory_settings *memory = &process_memory_owner(t->process)->settings;
    struct call *call = &t->call;
    const bool is_analysed = t->process->has_traps;
    switch ((int)call->args[0]) {
    case PR_SET_DUMPABLE:
        memory->is_undumpable = call->args[1] == 0;
        break;
    case PR_GET_DUMPABLE:
        call->result = memory->is_undumpable ? 0 : call->result;
        break;
    case PRCTL_SET_MEMORY_MERGE:
        memory->merges_pages = call->args[1] != 0;
        break;
    case PRCTL_GET_MEMORY_MERGE:
        call->result |= memory->merges_pages;
        break;
    case PR_SET_TSC:
        t->settings.traps_counter = (unsigned)call->args[1] == PR_TSC_SIGSEGV;
        break;
    case PR_GET_TSC:
        if (is_analysed && !t->settings.traps_counter)
            tracee_write(&t->tracee, call->args[1], &(int){PR_TSC_ENABLE}, sizeof(int));
        break;
    case PR_SET_PDEATHSIG:
        t->settings.hides_death_signal = false;
        break;
    case PR_GET_PDEATHSIG:
        if (t->settings.hides_death_signal)
            tracee_write(&t->tracee, call->args[1], &(int){find_own_death_signal()}, sizeof(int));
        break;
    }
}

static void finish_arch_prctl(struct thread *t)
{
    struct call *call = &t->call;
    uint64_t features;
    if ((int)call->args[0] == ARCH_SET_CPUID) {
        t->settings.traps_cpuid = call->args[1] == 0;
    } else if ((int)call->args[0] == ARCH_GET_CPUID) {
        call->result = !t->settings.traps_cpuid;
    } else if (t->process->has_traps &&
               tracee_read(&t->tracee, call->args[1], &features, sizeof features) == 0) {
        features &= ~(uint64_t)XFEATURE_AMX;
        tracee_write(&t->tracee, call->args[1], &features, sizeof features);
    }
}

static void finish_personality(struct thread *t)
{
    struct thread_settings *settings = &t->settings;
    const unsigned asked = (unsigned)t->call.args[0];
    if (settings->hides_fixed_addresses)
        t->call.result &= ~(int64_t)ADDR_NO_RANDOMIZE;
    if (asked == QUERY_PERSONALITY)
        return;
    settings->hides_fixed_addresses = false;
    settings->has_own_persona = true;
    settings->reads_imply_exec = asked & READ_IMPLIES_EXEC;
}

void settings_finish_call(struct thread *t)
{
    if (call_failed(&t->call))
        return;
    if (t->call.number == SYS_prctl)
        finish_prctl(t);
    else if (t->call.number == SYS_arch_prctl)
        finish_arch_prctl(t);
    else if (t->call.number == SYS_personality)
        finish_personality(t);
    else if (t->rule.is_limit)
        limits_finish_call(t);
}

void settings_take_over(struct thread *t)
{
    t->settings.reads_imply_exec = read_persona(t) & READ_IMPLIES_EXEC;
    if (t->process->settings.merges_pages)
        TRACEE_CALL(&t->tracee, SYS_prctl, PRCTL_SET_MEMORY_MERGE, 0);
}

/* The child of a vfork leaves the memory's settings alone, since they are its parent's too. */
void settings_apply(struct thread *thread)
{
    struct tracee *t = &thread->tracee;
    const struct process *p = thread->process;
    if (thread->settings.traps_counter)
        TRACEE_CALL(t, SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
    if (thread->settings.traps_cpuid)
        TRACEE_CALL(t, SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (p->vfork_parent == NULL && p->settings.merges_pages)
        TRACEE_CALL(t, SYS_prctl, PRCTL_SET_MEMORY_MERGE, 1);
    if (p->vfork_parent == NULL && p->settings.is_undumpable)
        TRACEE_CALL(t, SYS_prctl, PR_SET_DUMPABLE, 0);
}

/* A process that believes itself not dumpable must leave no core file, and any other's must have
 * its own code, where a guard would leave zeros. A call's own mask may have let the signal through,
 * but does not outlast the injection, so the signal is unblocked. */
int settings_prepare_death(struct thread *thread, int signal)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    if (p->vfork_parent != NULL &&
        p->vfork_parent->settings.is_undumpable) /* the shared memory must stay readable */
        prlimit(p->pid, RLIMIT_CORE, &(struct rlimit){0}, NULL);
    const bool has_patches =
        p->vfork_children == 0 && p->patches->count + p->patches->guard_count > 0;
    if (p->vfork_parent != NULL || !(p->settings.is_undumpable || has_patches) ||
        tracee_begin_injection(t, signal) != 0)
        return signal;
    if (has_patches)
        guards_vacate(p->patches, t, ALL_ADDRESSES);
    if (p->settings.is_undumpable)
        TRACEE_CALL(t, SYS_prctl, PR_SET_DUMPABLE, 0);
    p->settings.is_undumpable = false; /* from here on it is so for real */
    t->injection.signal_mask &= signal != 0 ? ~SIGNAL_BIT(signal) : UINT64_MAX;
    tracee_end_injection(t);
    return 0;
}

bool settings_forbid_tracing(const struct process *p, const struct thread *tracer)
{
    return process_memory_owner(p)->settings.is_undumpable &&
           !(proc_status_number(tracer->tracee.pid, "\nCapEff:", 16) >> CAP_SYS_PTRACE & 1);
}
