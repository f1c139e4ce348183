#include "master/follow/settings.h"

#include "master/attach/survey.h"
#include "master/host.h"

#include <asm/prctl.h>
#include <errno.h>
#include <glib.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define QUERY_PERSONALITY 0xffffffff

enum {
    XFEATURE_AMX = 3 << 17,
};

static struct memory_settings *memory_settings_of(struct process *p)
{
    return &(p->owner != NULL ? p->owner : p)->settings;
}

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

/* A process that is not analysed may have a filter that kills it for a call of ours. */
static void fix_addresses(struct thread *t, bool are_fixed)
{
    struct tracee *tracee = &t->tracee;
    struct loan loan;
    if ((t->process->mode != MODE_ANALYSED && survey_has_own_filter(tracee->pid)) ||
        tracee->regs.cs != CODE_SEGMENT_64 || tracee_borrow(tracee, &loan, 0) != 0)
        return;
    long persona = TRACEE_CALL(tracee, &loan, SYS_personality, QUERY_PERSONALITY);
    if (persona >= 0 && ((persona & ADDR_NO_RANDOMIZE) != 0) != are_fixed &&
        TRACEE_CALL(tracee, &loan, SYS_personality, (uint64_t)persona ^ ADDR_NO_RANDOMIZE) >= 0)
        t->settings.hides_fixed_addresses = are_fixed;
    (void)!tracee_give_back(tracee, &loan);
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
    child->process->settings = *memory_settings_of(parent->process);
}

void settings_start_image(struct thread *t)
{
    t->settings.traps_cpuid = false;
    t->process->settings.is_undumpable = false;
}

static void replace_argument(struct thread *t, size_t index, uint64_t value)
{
    uint64_t args[COUNT_OF(t->call.args)];
    memcpy(args, t->call.args, sizeof args);
    args[index] = value;
    call_change_arguments(&t->tracee, &t->call, args);
}

static void answer(struct thread *t, int result)
{
    t->rule.handling = HANDLE_SKIP;
    t->rule.skip_result = result;
}

/* The image's own file is not among the views, and lies below the heap. */
static bool has_more_than_private_zeros(const struct thread *t, struct range range)
{
    const struct mapping_state *mappings = &t->process->mappings;
    if (range.start >= mappings->program_break && views_find(&mappings->views, range) == NULL)
        return false;
    UT_array regions = {.icd = region_icd};
    bool is_found = false;
    const struct region *region;
    if (address_space_read(t->tracee.pid, &regions) == 0) {
        ARRAY_FOREACH (region, &regions)
            is_found |=
                ranges_overlap(region->range, range) && (region->shared || region->inode != 0);
    }
    utarray_done(&regions);
    return is_found;
}

/* The kernel gets harmless advice in its place, whose range it checks in the same way. With
 * MADV_FREE it may drop pages at any time, or never; we choose never. A merged page would not show
 * as written. */
static void begin_advice(struct thread *t)
{
    const uint64_t *args = t->call.args;
    if ((int)args[2] == MADV_MERGEABLE)
        replace_argument(t, 2, MADV_UNMERGEABLE);
    else if (args[1] != 0 &&
             has_more_than_private_zeros(t, (struct range){args[0], args[0] + args[1]}))
        answer(t, -EINVAL);
    else
        replace_argument(t, 2, MADV_COLD);
}

static void begin_prctl(struct thread *t)
{
    const int option = (int)t->call.args[0];
    const uint64_t value = t->call.args[1];
    if (option == PR_SET_DUMPABLE && value == 0) /* snapshots could not be read */
        answer(t, 0);
    else if (option == PR_SET_TSC && (unsigned)value == PR_TSC_ENABLE)
        replace_argument(t, 1, PR_TSC_SIGSEGV);
    else if (option == PRCTL_SET_MEMORY_MERGE)
        replace_argument(t, 1, 0);
}

void settings_begin_call(struct thread *t)
{
    const struct call *call = &t->call;
    const struct tree *tree = t->process->tree;
    if (call->number == SYS_personality || t->process->mode != MODE_ANALYSED)
        return;
    if (call->number == SYS_madvise)
        begin_advice(t);
    else if (call->number == SYS_prctl)
        begin_prctl(t);
    else if ((int)call->args[0] == ARCH_SET_CPUID && tree->traps_cpuid)
        replace_argument(t, 1, 0);
}

static void store_int(const struct thread *t, guest_addr address, int value)
{
    tracee_write(&t->tracee, address, &value, sizeof value);
}

/* The program would have inherited it, had it been started in superdbi's place. */
static int find_own_death_signal(void)
{
    int signal = 0;
    prctl(PR_GET_PDEATHSIG, &signal);
    return signal;
}

static void finish_prctl(struct thread *t)
{
    struct memory_settings *memory = memory_settings_of(t->process);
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
            store_int(t, call->args[1], PR_TSC_ENABLE);
        break;
    case PR_SET_PDEATHSIG:
        t->settings.hides_death_signal = false;
        break;
    case PR_GET_PDEATHSIG:
        if (t->settings.hides_death_signal)
            store_int(t, call->args[1], find_own_death_signal());
        break;
    default:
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
}

void settings_take_over(struct thread *t, struct loan *loan)
{
    t->settings.reads_imply_exec = read_persona(t) & READ_IMPLIES_EXEC;
    if (t->process->settings.merges_pages)
        TRACEE_CALL(&t->tracee, loan, SYS_prctl, PRCTL_SET_MEMORY_MERGE, 0);
}

/* A child of vfork would change them for its parent too. */
void settings_apply(struct thread *thread, struct loan *loan)
{
    struct tracee *t = &thread->tracee;
    const struct process *p = thread->process;
    if (thread->settings.traps_counter)
        TRACEE_CALL(t, loan, SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
    if (thread->settings.traps_cpuid)
        TRACEE_CALL(t, loan, SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (p->owner == NULL && p->settings.merges_pages)
        TRACEE_CALL(t, loan, SYS_prctl, PRCTL_SET_MEMORY_MERGE, 1);
    if (p->owner == NULL && p->settings.is_undumpable)
        TRACEE_CALL(t, loan, SYS_prctl, PR_SET_DUMPABLE, 0);
}

/* It must leave no core file. A call's own mask, which may have let the signal through, does not
 * outlast the loan. */
int settings_prepare_death(struct thread *thread, int signal)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    struct loan loan;
    if (p->owner != NULL && p->owner->settings.is_undumpable) /* which must stay readable */
        prlimit(p->pid, RLIMIT_CORE, &(struct rlimit){0}, NULL);
    if (p->owner != NULL || !p->settings.is_undumpable || tracee_borrow(t, &loan, signal) != 0)
        return signal;
    p->settings.is_undumpable = false; /* the kernel keeps it from here on */
    TRACEE_CALL(t, &loan, SYS_prctl, PR_SET_DUMPABLE, 0);
    loan.signal_mask &= signal != 0 ? ~((uint64_t)1 << (signal - 1)) : UINT64_MAX;
    (void)!tracee_give_back(t, &loan);
    return 0;
}

bool settings_forbid_tracing(const struct process *p, const struct thread *tracer)
{
    g_autofree char *status = read_status(tracer->tracee.pid);
    return (p->owner != NULL ? p->owner : p)->settings.is_undumpable &&
           !(number_after(status, "\nCapEff:", 16, 0) >> CAP_SYS_PTRACE & 1);
}
