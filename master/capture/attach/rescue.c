/* Sets an attached process free after its tracer has died. The dead-man switches have stopped each
 * thread where it was, and the shared records tell what the tracer had done to it. */
#include "master/capture/attach/steps.h"

#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/residence/residence.h"
#include "master/capture/stub/stub.h"
#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/signal_state.h"
#include "master/os/host.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define EACH_RECORD(record)                                                             \
    for (struct thread * (record) = shared_records_next_thread(NULL); (record) != NULL; \
         (record) = shared_records_next_thread(record))

enum {
    MOMENT_US = 1000,
    MOMENTS_OF_PATIENCE = 1000,
};

static pid_t tracer;

/* A thread in a call is not interrupted: its switch stops it before it runs any more code. */
static void take_last_stop(struct thread *t)
{
    struct tracee *tracee = &t->tracee;
    bool runs = t->process->has_traps && t->call_state == CALL_NONE && !t->is_ready &&
                t->parked == PARKED_NOT;
    if (runs)
        ptrace(PTRACE_INTERRUPT, tracee->pid, NULL, NULL);
    for (int i = 0, status; i < MOMENTS_OF_PATIENCE; i++) {
        bool is_stopped = ptrace(PTRACE_GETEVENTMSG, tracee->pid, NULL, &(unsigned long){0}) == 0;
        pid_t found = waitpid(tracee->pid, &status, WNOHANG | __WALL);
        if (found > 0 && WIFSTOPPED(status)) {
            t->waiting_status = status;
            t->is_ready = true;
        }
        if (is_stopped && tracee_has_trap_pending(tracee))
            tracee_resume(tracee, PTRACE_SYSCALL, 0);
        else if (is_stopped || !runs || found < 0)
            return;
        usleep(MOMENT_US);
    }
}

static void take_last_stops(void)
{
    if (getpid() != tracer)
        return;
    EACH_RECORD (record)
        take_last_stop(record);
}

static void on_crash(int number)
{
    take_last_stops();
    raise(number);
}

void rescue_prepare_tracer(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGXCPU};
    static uint8_t stack[64 * KIB];
    tracer = getpid();
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK | SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &action, NULL);
    atexit(take_last_stops);
}

/* Reaps the clone through which a snapshot was being forked. That clone exits by itself. */
static void reap_middle(struct tracee *t)
{
    if (tracee_begin_injection(t, 0) != 0)
        return;
    const uint64_t flags = WNOHANG | __WCLONE | __WNOTHREAD;
    for (int i = 0; i < MOMENTS_OF_PATIENCE && TRACEE_CALL(t, SYS_wait4, UINT64_MAX, 0, flags) == 0;
         i++)
        usleep(MOMENT_US);
    tracee_end_injection(t);
}

/* The record may be a step ahead of the thread or behind it, so the thread's registers decide. */
static void undo_injection(struct tracee *t, const struct tracee *record)
{
    if (t->regs.rip - record->syscall_site <= SYSCALL_INSTRUCTION_BYTES) {
        t->regs = record->injection.regs;
        if (record->injection.at_syscall_entry)
            tracee_back_out_of_call(t);
        tracee_store_registers(t);
    }
    tracee_set_signal_mask(t, record->injection.signal_mask);
    reap_middle(t);
}

/* The tracer may have copied a sleep's outputs back, and died before restarts_renew_block. */
static void renew_sleep(struct thread *t, const struct thread *record)
{
    const struct user_regs_struct *regs = &t->tracee.regs;
    guest_addr past_call = record->call.before.pc;
    bool is_rewound =
        regs->rip == past_call - SYSCALL_INSTRUCTION_BYTES && regs->rax == SYS_restart_syscall;
    if (record->call_state == CALL_NONE ||
        !(is_rewound || (regs->rip == past_call && (int64_t)regs->rax == RESTART_FROM_BLOCK)))
        return;
    t->call = record->call;
    t->call.result = RESTART_FROM_BLOCK;
    t->restart.timeout = record->restart.timeout;
    restarts_call_off(t);
    restarts_renew_block(t, &(int){0});
}

static void settle_call(struct thread *t, const struct thread *record)
{
    struct tracee *tracee = &t->tracee;
    struct call now = call_from_entry(tracee);
    bool has_remainder = record->call_state != CALL_NONE && record->restart.remainder.done > 0;
    if (!has_remainder && (!record->call.has_changed_arguments ||
                           memcmp(now.args, record->call.args, sizeof now.args) == 0)) {
        renew_sleep(t, record);
        return;
    }
    t->call = record->call;
    t->rule = record->rule;
    t->restart.timeout = record->restart.timeout;
    t->restart.remainder = record->restart.remainder;
    if (range_bytes(record->buffer.room) != 0)
        scratch_recover(&t->buffer, &t->process->scratch, tracee, &t->call, &t->rule,
                        record->buffer.room);
    bool is_rewound = tracee->regs.rip != t->call.before.pc;
    t->call_state = is_rewound ? CALL_INTERRUPTED : CALL_ENTERED;
    t->call.result =
        tracee->regs.rax == SYS_restart_syscall ? RESTART_FROM_BLOCK : RESTART_UNLESS_HANDLED;
    restarts_hand_over(t, &(int){0});
}

/* The dead tracer had taken this signal's stop, so the kernel has lost it, and who sent it. */
static void send_signal_again(const struct thread *record)
{
    int signal = WSTOPSIG(record->waiting_status);
    bool is_stubs = record->stub_use != STUB_UNUSED &&
                    (signal == SIGSYS || signal == SIGILL || signal == SIGBUS);
    if (record->is_ready && record->waiting_status != 0 &&
        stop_event(record->waiting_status) == 0 && signal != SYSCALL_STOP && signal != SIGSEGV &&
        signal != SIGTRAP && !is_stubs)
        tgkill(record->tracee.tgid, record->tracee.pid, signal);
}

/* A trap of ours may have unblocked its signal. The rest of the recorded mask may be stale. */
static void undo_trap(struct thread *t)
{
    const uint64_t traps = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGTRAP);
    if (t->signals.held_mask == 0)
        t->signals.program_mask =
            tracee_signal_mask(&t->tracee) | (t->signals.program_mask & traps);
    signal_state_repair(t, SIGSEGV);
    signal_state_repair(t, SIGTRAP);
}

static void repair(struct thread *t, const struct thread *record)
{
    t->signals = record->signals;
    if (CPU_COUNT(&record->affinity.shown) > 0)
        t->affinity = record->affinity;
    t->rseq = record->rseq;
    t->tracee.has_filter = record->tracee.has_filter;
    t->settings = record->settings;
    t->advance.state = ADVANCE_RUNNING; /* so that any breakpoint is cleared */
    stub_rescue_thread(t, record);
    if (record->tracee.injection.is_open)
        undo_injection(&t->tracee, &record->tracee);
    if (t->process->has_traps && record->call_state == CALL_NONE)
        undo_trap(t);
    visit_rescue(t, record);
    settle_call(t, record);
    send_signal_again(record);
}

static const struct thread *find_record(pid_t tid)
{
    EACH_RECORD (record) {
        if (record->tracee.pid == tid)
            return record;
    }
    return NULL;
}

/* A thread with no record is too new for the tracer: it has only what it has inherited. */
static void release_all(struct process *p, const GArray *seized, const struct thread *any)
{
    for (guint i = 0; i < seized->len; i++) {
        const struct tracee *found = &g_array_index(seized, struct seized, i).tracee;
        struct thread *t = lifecycle_add_thread(p, found->pid);
        t->tracee.regs = found->regs;
        t->affinity = any->affinity;
        if (i == 0 && lifecycle_open_memory(t) != 0)
            return;
        if (i == 0 && p->vdso.count > 0)
            stub_rescue_process(t, any->process);
        const struct thread *record = find_record(found->pid);
        if (record != NULL)
            repair(t, record);
    }
    EACH_NODE (t, p->threads)
        release_thread(t, 0);
}

static bool rescue_process(struct tree *tree, const struct thread *any)
{
    const struct process *record = any->process;
    struct seizure seizure = {.pid = record->pid, .drops_sigstop = true};
    int err = seizure_stop_all(&seizure);
    bool was_suspended = false, has_new_image = false;
    EACH_RECORD (thread) {
        was_suspended |= thread->process == record && (thread->is_listening || thread->owes_stop);
        has_new_image |= thread->process == record && thread->image_replaced;
    }
    if (!was_suspended) /* SIGCONT also takes back the switches' SIGSTOP */
        kill(record->pid, SIGCONT);
    if (err == 0) {
        struct process *p = lifecycle_add_process(tree, record->pid, record->parent);
        p->has_traps = record->has_traps;
        p->limits = record->limits;
        memcpy(p->trap_actions, record->trap_actions, sizeof p->trap_actions);
        if (record->vfork_parent == NULL && !has_new_image)
            p->settings = record->settings;
        struct range code =
            discovery_find_vdso(g_array_index(seizure.threads, struct seized, 0).tracee.pid);
        if (!has_new_image && range_contains(code, record->vdso.patches[0].range.start)) {
            p->vdso = record->vdso;
            p->scratch = (struct scratch_area){record->scratch.mapped_bytes,
                                               .is_parents = record->scratch.is_parents,
                                               .lane = record->scratch.lane};
        }
        if (p->vdso.count > 0)
            *p->patches = *record->patches;
        release_all(p, seizure.threads, any);
    }
    EACH_RECORD (thread)
        thread->is_detached |= thread->process == record;
    g_array_unref(seizure.threads);
    return err == 0;
}

/* A helper that was being started holds copies of the switches' pipes until its execve. Wait for
 * it, or it would set them off after the rescue. */
static void await_switches(int hangup_pipe)
{
    EACH_RECORD (record)
        tgkill(record->tracee.tgid, record->tracee.pid, SIGSTOP);
    struct pollfd end = {.fd = hangup_pipe};
    if (poll(&end, 1, 0) == 0 && poll(&end, 1, MOMENTS_OF_PATIENCE * MOMENT_US / 1000) >= 0)
        usleep(20 * MOMENT_US); /* the kernel closes its descriptors one at a time */
}

bool rescue_all(int hangup_pipe)
{
    static const struct options options;
    static struct run_stats stats;
    static struct tree tree = {.options = &options, .stats = &stats};
    stats_init(&stats, now_ns());
    tree.traps_cpuid = host_can_trap_cpuid();
    shared_records_stop();
    await_switches(hangup_pipe);
    /* Children come first: a parent cannot stop while it waits in vfork. */
    g_autoptr(GPtrArray) late = g_ptr_array_new();
    bool are_free = true;
    EACH_RECORD (record) {
        if (record->call_state == CALL_ENTERED && record->rule.handling == HANDLE_CLONE)
            g_ptr_array_add(late, record->process);
    }
    EACH_RECORD (record) {
        if (!g_ptr_array_find(late, record->process, NULL))
            are_free &= rescue_process(&tree, record);
    }
    EACH_RECORD (record)
        are_free &= rescue_process(&tree, record);
    return are_free && stats.notes->len == 0;
}
