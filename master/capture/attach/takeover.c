/* Makes a running process the root of the tree, as if it had been followed from its start. */
#include "master/capture/attach/steps.h"

#include "master/capture/fallbacks/fallbacks.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/residence/residence.h"
#include "master/capture/syscalls/syscall_rows.h"
#include "master/capture/transparency/call_state.h"
#include "master/capture/transparency/planting.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"
#include "master/os/proc.h"

#include <asm/prctl.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <utlist.h>

#define STACK_SEARCHED_BYTES (64 * KIB)

/* Looks on the stack for a signal frame, which has rip, the flags and cs in a row. */
static bool will_return_amid_patch(const struct tracee *t, struct range code)
{
    static uint64_t words[STACK_SEARCHED_BYTES / sizeof(uint64_t)];
    size_t count = tracee_read_some(t, t->regs.rsp & ~7ULL, words, sizeof words) / sizeof *words;
    struct vdso vdso;
    for (size_t i = 0; i + 2 < count; i++) {
        if (range_contains(code, words[i]) && (uint16_t)words[i + 2] == CODE_SEGMENT_64 &&
            vdso_plan(&vdso, t, code.start, true) == 0 && vdso_is_amid_patch(&vdso, words[i]))
            return true;
    }
    return false;
}

/* No thread may stop in the vDSO: it reads a page that keeps changing, and is to be patched. */
static bool is_clear_of_vdso(const struct tracee *stopped)
{
    struct tracee t = *stopped;
    static struct range code;
    char magic[4] = "";
    if (tracee_open_memory(&t) != 0)
        return true;
    if (tracee_read(&t, code.start, magic, sizeof magic) != 0 || memcmp(magic, "\177ELF", 4) != 0)
        code = discovery_find_vdso(t.pid);
    bool is_clear = !range_contains(code, t.regs.rip) && !will_return_amid_patch(&t, code);
    close(t.memory_fd);
    return is_clear;
}

/* While this is set, the process is unchanged, so the rescue must not see records of it. */
static struct process *untouched;

static void forget_untouched(void)
{
    while (untouched != NULL && untouched->threads != NULL)
        lifecycle_remove_thread(untouched->threads);
}

static GArray *seize(struct process *p)
{
    pid_t pid = p->pid;
    untouched = p;
    atexit(forget_untouched);
    struct seizure seizure = {.pid = pid, .is_well_placed = is_clear_of_vdso, .enlists = p};
    int err = seizure_stop_all(&seizure);
    if (err == -ETIME)
        refuse_process(pid,
                       "its thread %d does not stop; it may be waiting for a disk, or for the "
                       "child of a vfork",
                       seizure.obstacle);
    if (err)
        refusals_explain(pid, seizure.obstacle, -err);
    refusals_check_process(pid); /* it may have changed while the lanes booted */
    for (guint i = 0; i < seizure.threads->len; i++)
        refusals_check_thread(pid, g_array_index(seizure.threads, struct seized, i).tracee.pid);
    const char *cause = fallbacks_find_lasting_cause(pid, &p->direct.withholds_pages);
    if (cause != NULL && !process_may_go_direct(p))
        refuse_process(pid, "it %s", cause);
    untouched = NULL;
    return seizure.threads;
}

static _Noreturn void give_up(struct process *p, const char *cause)
{
    EACH_NODE (t, p->threads)
        release_thread(t, 0);
    refuse_process(p->pid, "%s", cause);
}

static void require(struct process *p, int err, const char *action)
{
    if (err)
        give_up(p, err == -ESRCH ? "it has ended"
                                 : g_strdup_printf("cannot %s: %s", action, strerror(-err)));
}

/* Asks, by injected calls, for what the kernel tells only to the thread itself. Returns whether
 * its process is a subreaper. */
static bool query_thread(struct thread *thread)
{
    struct process *p = thread->process;
    struct tracee *t = &thread->tracee;
    int adopts = 0, counter = PR_TSC_ENABLE;
    guest_addr tid_address = UNKNOWN_TID_ADDRESS;
    require(p, t->regs.cs == CODE_SEGMENT_64 ? 0 : -ENOEXEC, "follow 32-bit code");
    require(p, tracee_begin_injection(t, 0), "make a call in its name");
    tracee_call_with(t, SYS_prctl, (uint64_t[6]){PR_GET_TID_ADDRESS}, 1, &tid_address,
                     sizeof tid_address);
    tracee_call_with(t, SYS_prctl, (uint64_t[6]){PR_GET_TSC}, 1, &counter, sizeof counter);
    if (thread == p->threads)
        tracee_call_with(t, SYS_prctl, (uint64_t[6]){PR_GET_CHILD_SUBREAPER}, 1, &adopts,
                         sizeof adopts);
    bool traps_cpuid = TRACEE_CALL(t, SYS_arch_prctl, ARCH_GET_CPUID) == 0;
    require(p, tracee_end_injection(t), "make a call in its name");
    thread->tid_address = tid_address;
    if ((adopts && !process_may_go_direct(p)) || p->pid == 1)
        give_up(p, "it adopts orphans, and would get the snapshots too; attach to one of its "
                   "children, or start it under an init, as with Docker's --init");
    if (counter != PR_TSC_ENABLE || traps_cpuid)
        give_up(p, "it traps rdtsc or cpuid by itself");
    return adopts;
}

/* The first slice starts before the call, which is then made anew and seen from its entry. */
static void rewind_interrupted_call(struct thread *t)
{
    struct user_regs_struct *regs = &t->tracee.regs;
    if ((int64_t)regs->orig_rax >= 0 && is_restart_code((int64_t)regs->rax)) {
        signal_state_hold_until_call(t);
        if (regs->rax == (uint64_t)RESTART_FROM_BLOCK)
            regs->orig_rax = SYS_restart_syscall;
        tracee_back_out_of_call(&t->tracee);
    }
}

static void choose_direct_run(struct process *p, bool adopts)
{
    const char *lasting = fallbacks_find_lasting_cause(p->pid, &p->direct.withholds_pages);
    const char *passing = fallbacks_take_over(p);
    if (adopts)
        process_go_direct(p, SUBREAPER_CAUSE, TERM_LIFE);
    else if (lasting != NULL)
        process_go_direct(p, lasting, TERM_IMAGE);
    else if (passing != NULL && process_may_go_direct(p))
        process_go_direct(p, passing, TERM_LAPSED);
    else if (passing != NULL)
        tree_add_problem(p, "%s, and that cannot be replayed", passing);
}

static void start_analysing(struct process *p, bool adopts)
{
    struct thread *first = p->threads;
    require(p, signal_state_read_actions(first), "read its actions for signals");
    require(p, vdso_plan(&p->vdso, &first->tracee, discovery_find_vdso(p->pid).start, true),
            "read its vDSO");
    p->has_traps = true;
    EACH_NODE (t, p->threads)
        affinity_pin(&t->affinity, t->tracee.pid);
    require(p, vdso_patch(&p->vdso, &first->tracee), "patch its vDSO");
    EACH_NODE (t, p->threads) {
        require(p, traps_arm_thread(t), "take control of its clocks");
        require(p, rseq_unregister(&t->rseq, &t->tracee), "take its rseq area away");
    }
    views_replace_image(&p->mappings.views, p->pid);
    discovery_add_views(&p->mappings.views, &first->tracee);
    fallback_start_image(p);
    choose_direct_run(p, adopts);
    if (p->direct.cause == NULL)
        planting_start(first, false);
    p->mode = MODE_ANALYSED;
    lifecycle_begin_analysis(first);
    EACH_NODE (t, p->threads) {
        restarts_take_over(t);
        rewind_interrupted_call(t);
        turn_request(t, 0);
    }
}

static void start_watching(struct process *p)
{
    discovery_add_views(&p->mappings.views, &p->threads->tracee);
    EACH_NODE (t, p->threads) { /* the new stop restarts its call, or restores job control */
        restarts_take_over(t);
        ptrace(PTRACE_INTERRUPT, t->tracee.pid, NULL, NULL);
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
    }
}

static struct process *add_root(struct tree *tree)
{
    struct process *p = lifecycle_add_process(tree, tree->root,
                                              (pid_t)proc_status_number(tree->root, "\nPPid:", 10));
    p->mode = MODE_WATCHED;
    p->is_shell = tree->options->shell;
    tree->is_attached = tree->root_has_started = true;
    return p;
}

static void take_stock(struct process *p, const GArray *stopped)
{
    GARRAY_FOREACH (const struct seized, seized, stopped) {
        struct thread *t = tree_find_thread(p->tree, seized->tracee.pid);
        t->tracee.regs = seized->tracee.regs;
        t->owes_stop = seized->is_suspended;
    }
    struct thread *t, *following;
    DL_FOREACH_SAFE (p->threads, t, following) {
        if (t->tracee.regs.cs == 0) /* it has ended meanwhile */
            lifecycle_remove_thread(t);
    }
    require(p, p->threads != NULL ? lifecycle_open_memory(p->threads) : -ESRCH, "read its memory");
    DL_FOREACH (p->threads, t) {
        t->tracee.memory_fd = p->memory_fd;
        t->signals.program_mask = tracee_signal_mask(&t->tracee);
        rseq_abort_section(&t->tracee);
        ptrace(PTRACE_SETOPTIONS, t->tracee.pid, NULL, FOLLOWING_OPTIONS);
    }
}

/* A stop is cheap only if tracer and process share a core, so pick one that the process may use. */
static void join_on_core(struct tree *tree)
{
    cpu_set_t cpus;
    if (sched_getaffinity(tree->root, sizeof cpus, &cpus) == 0)
        sched_setaffinity(0, sizeof cpus, &cpus);
    int core = affinity_pin_tracer();
    tree->pipeline->lanes.cpuid_core = tree->traps_cpuid ? CPUID_JOURNALLED : core;
}

void takeover_root(struct tree *tree)
{
    struct process *p = add_root(tree);
    g_autoptr(GArray) stopped = seize(p);
    join_on_core(tree);
    take_stock(p, stopped);
    bool adopts = false;
    EACH_NODE (t, p->threads)
        adopts |= query_thread(t);
    call_state_scan_descriptors(tree, p->pid);
    g_autofree char *executable = proc_executable(p->pid);
    g_auto(GStrv) command = proc_read_words(p->pid, "cmdline");
    bool is_named = tree_analyses_program(tree, executable) ||
                    tree_analyses_program(tree, command[0] != NULL ? command[0] : "");
    if (is_named && !p->is_shell)
        start_analysing(p, adopts);
    else
        start_watching(p);
}
