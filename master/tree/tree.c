#include "master/tree/tree.h"

#include "master/children.h"
#include "master/follow/boundaries.h"
#include "master/follow/output_sizes.h"
#include "master/follow/settings.h"
#include "master/follow/thread.h"
#include "master/follow/waits/restarts.h"
#include "master/host.h"
#include "master/memory/digest.h"
#include "master/tree/farewell.h"
#include "master/tree/images.h"
#include "master/tree/pauses.h"
#include "master/tree/release.h"
#include "master/tree/roster.h"
#include "master/tree/turns.h"
#include "master/tree/vforks.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

/* Processes that outlive the root are let go once they use less than a hundredth of this. */
#define IDLE_LIMIT_NS (3 * SECOND_NS)

struct process *tree_add_process(struct tree *tree, pid_t pid, pid_t parent)
{
    struct process *p = roster_take(sizeof *p);
    *p = (struct process){.tree = tree,
                          .pid = pid,
                          .parent = parent,
                          .memory_fd = -1,
                          .next_timeout_ns = UINT64_MAX,
                          .leave_by_ns = UINT64_MAX};
    p->mappings.views.files = &tree->files;
    utarray_init(&p->ended_threads, &((UT_icd){.sz = sizeof(struct thread_record)}));
    utarray_init(&p->digest, &((UT_icd){.sz = sizeof(struct page_checksum)}));
    crew_enter(p, NULL);
    DL_APPEND(tree->processes, p);
    return p;
}

struct thread *tree_add_thread(struct process *p, pid_t tid)
{
    struct thread *t = roster_take(sizeof *t);
    t->process = p;
    t->tracee = (struct tracee){
        .pid = tid, .group = p->pid, .memory_fd = p->memory_fd, .is_foreign = p->tree->is_attached};
    if (p->tree->is_attached)
        tripwire_set(&t->tripwire, tid);
    t->number = p->threads_made++;
    HASH_ADD_INT(p->tree->threads, tracee.pid, t);
    DL_APPEND(p->threads, t);
    p->thread_count++;
    return t;
}

struct thread *tree_find_thread(const struct tree *tree, pid_t tid)
{
    struct thread *t;
    HASH_FIND_INT(tree->threads, &tid, t);
    return t;
}

void tree_remove_thread(struct thread *t)
{
    struct process *p = t->process;
    pauses_end(t);
    turn_withdraw(t);
    relay_drop(&t->relay, process_scratch(p));
    relay_drop(&t->restart.scratch, process_scratch(p));
    HASH_DEL(p->tree->threads, t);
    DL_DELETE(p->threads, t);
    p->thread_count--;
    tripwire_remove(&t->tripwire);
    roster_give_back(t);
}

void tree_add_problem(struct process *p, const char *format, ...)
{
    char text[512], name[32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *known =
        p->strand != NULL ? ledger_process(p->tree->ledger, p->strand->process)->executable : NULL;
    read_text(name, sizeof name, "/proc/%d/comm", p->pid);
    name[strcspn(name, "\n")] = '\0';
    char *problem = p->pid == p->tree->root
                        ? format_text("the program %s", text)
                        : format_text("process %d (%s) %s", p->pid,
                                      known != NULL ? basename(known) : name, text);
    if (p->strand != NULL && scheduler_may_pass_windows(p->tree->scheduler, p->strand) &&
        p->pending_problem == NULL) {
        p->pending_problem = problem;
        return;
    }
    if (!scheduler_is_past_windows(p->tree->scheduler, p->strand))
        ledger_add_problem(p->tree->ledger, "%s", problem);
    free(problem);
}

void tree_begin(struct tree *tree, const struct tracee *root)
{
    struct process *p = tree_add_process(tree, root->pid, getpid());
    p->mode = MODE_WATCHED;
    struct thread *t = tree_add_thread(p, root->pid);
    t->image_replaced = true;
    settings_begin(t);
    output_sizes_survey(tree, root->pid);
    tree->has_low_water_marks = descriptor_own_input_has_mark();
    tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
}

/* A thread ends unannounced only with its whole process, or by another's execve. SIGKILL comes with
 * no stop, but the position is known all the same if no thread was running the program. */
static void on_thread_end(struct thread *t)
{
    struct process *p = t->process;
    if (p->interval != NULL && !boundary_is_placed(p))
        tree_add_problem(p, "was killed without warning, and what it did after its last system "
                            "call or snapshot is not known");
    p->is_dying |= p->interval != NULL;
    boundary_close(p, REASON_DEATH);
    boundary_note_thread_end(t);
    tree_remove_thread(t);
}

static void end_process(struct process *p)
{
    p->has_ended = true;
    while (p->threads != NULL)
        on_thread_end(p->threads);
    vforks_stop_sharing(p);
    crew_enter(p, NULL);
    views_replace_image(&p->mappings.views, NULL);
    if (p->memory_fd >= 0)
        close(p->memory_fd);
    if (p->strand != NULL)
        p->strand->has_ended = true;
}

static struct process *find_process(const struct tree *tree, pid_t pid)
{
    struct process *p;
    DL_FOREACH (tree->processes, p) {
        if (p->pid == pid && !p->has_ended)
            break;
    }
    return p;
}

static bool on_end(struct tree *tree, pid_t pid, int status)
{
    struct thread *t = tree_find_thread(tree, pid);
    struct process *p = find_process(tree, pid);
    bool is_root = pid == tree->root && !tree->root_has_ended;
    if (is_root) {
        tree->root_has_ended = true;
        tree->root_status = status;
    }
    if (p != NULL && p->strand != NULL) {
        ledger_process(tree->ledger, p->strand->process)->status = status;
        ledger_process(tree->ledger, p->strand->process)->has_status = true;
    }
    if (p != NULL)
        end_process(p);
    else if (t != NULL)
        on_thread_end(t);
    return is_root || p != NULL || t != NULL;
}

/* Whichever thread has called execve goes on under the process's id. */
static struct thread *find_survivor(struct tree *tree, pid_t pid)
{
    unsigned long former = (unsigned long)pid;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former);
    struct thread *t = tree_find_thread(tree, (pid_t)former);
    struct thread *leader = tree_find_thread(tree, pid);
    if (t == NULL || t == leader)
        return leader;
    if (leader != NULL) {
        boundary_note_thread_end(leader);
        tree_remove_thread(leader);
    }
    HASH_DEL(tree->threads, t);
    t->tracee.pid = pid;
    if (tree->is_attached)
        tripwire_set(&t->tripwire, pid);
    HASH_ADD_INT(tree->threads, tracee.pid, t);
    return t;
}

bool tree_on_status(struct tree *tree, pid_t pid, int status)
{
    if (!WIFSTOPPED(status))
        return on_end(tree, pid, status);
    struct thread *t = stop_event(status) == PTRACE_EVENT_EXEC ? find_survivor(tree, pid)
                                                               : tree_find_thread(tree, pid);
    if (t == NULL) /* a child can stop before its parent has told of it */
        children_set_aside(pid, status, true);
    else if (t->process->mode == MODE_ANALYSED)
        turn_request(t, status);
    else if (t->process->mode == MODE_WATCHED)
        images_watch(t, status);
    else
        release_on_stop(t, status);
    return true;
}

static uint64_t poll_analysed(struct process *p)
{
    const struct scheduler *s = p->tree->scheduler;
    if (p->interval != NULL && boundary_is_placed(p) && pauses_hold(p)) {
        if (p->replayed != NULL && p->replayed->parked == PARKED_FOR_ROOM)
            p->replayed->parked = PARKED_IN_PAUSE;
        boundary_close(p, REASON_PAUSE);
        return 0;
    }
    uint64_t deadline = p->is_dying ? UINT64_MAX : turn_poll(p);
    struct thread *holder = p->crew->holder;
    if (holder != NULL && holder->process == p && !s->abandoned) {
        uint64_t own = thread_poll(holder);
        deadline = MIN(deadline, own);
    }
    return deadline;
}

static void forget_detached(struct process *p)
{
    struct tree *tree = p->tree;
    struct thread *t, *following;
    DL_FOREACH_SAFE (p->threads, t, following) {
        if (t->is_detached)
            tree_remove_thread(t);
    }
    if (p->threads == NULL && tree->is_attached && p->pid == tree->root && !tree->root_has_ended)
        tree->root_has_ended = tree->root_is_detached = true;
    if (p->threads == NULL)
        end_process(p);
    else if (tree->root_has_ended || tree->is_attached)
        release_hurry(p);
}

static void free_if_done(struct process *p)
{
    if (p->strand != NULL && !scheduler_is_done_with(p->tree->scheduler, p->strand))
        return;
    views_sweep(&p->mappings.views, UINT64_MAX);
    if (p->strand != NULL) {
        farewell_conclude(p);
        scheduler_remove_strand(p->tree->scheduler, p->strand);
    }
    crew_leave(p);
    utarray_done(&p->ended_threads);
    utarray_done(&p->digest);
    DL_DELETE(p->tree->processes, p);
    roster_give_back(p);
}

static uint64_t poll_process(struct process *p)
{
    const struct gate *gate = scheduler_gate_of(p->tree->scheduler, p->strand);
    uint64_t first_needed =
        p->strand == NULL ? 0 : MIN(p->strand->merged, gate != NULL ? gate->kept_from : UINT64_MAX);
    if (p->swept_to != first_needed)
        views_sweep(&p->mappings.views, p->swept_to = first_needed);
    if (!p->has_ended && p->mode != MODE_RELEASED && p->tree->scheduler->abandoned)
        release_process(p, NULL);
    if (!p->has_ended && p->mode != MODE_RELEASED && p->strand != NULL)
        farewell_poll(p);
    uint64_t deadline = UINT64_MAX;
    if (!p->has_ended && p->mode != MODE_RELEASED)
        deadline = p->mode == MODE_ANALYSED ? poll_analysed(p) : images_poll_watched(p);
    if (!p->has_ended && p->mode != MODE_RELEASED && p->tree->is_leaving && farewell_may_leave(p))
        release_process(p, NULL);
    if (!p->has_ended && p->mode == MODE_RELEASED)
        forget_detached(p);
    uint64_t timeout = restarts_poll(p);
    if (p->has_ended)
        free_if_done(p);
    return MIN(deadline, timeout);
}

/* A shell does not wait for a daemon, and neither should its user have to. */
static void release_idle_survivors(struct tree *tree)
{
    uint64_t now = now_ns(), cpu_ns = 0;
    if (tree->idle.since_ns != 0 && now - tree->idle.since_ns < IDLE_LIMIT_NS)
        return;
    struct process *p;
    DL_FOREACH (tree->processes, p) {
        clockid_t clock;
        if (!p->has_ended && clock_getcpuclockid(p->pid, &clock) == 0)
            cpu_ns += clock_ns(clock);
    }
    bool is_idle = tree->idle.since_ns != 0 && cpu_ns - tree->idle.cpu_ns < IDLE_LIMIT_NS / 100 &&
                   !scheduler_is_busy(tree->scheduler) &&
                   tree->idle.slices == utarray_len(&tree->ledger->slices);
    tree->idle = (__typeof__(tree->idle)){now, cpu_ns, utarray_len(&tree->ledger->slices)};
    DL_FOREACH (is_idle ? tree->processes : NULL, p) {
        if (!p->has_ended && p->mode != MODE_RELEASED)
            release_process(p,
                            p->mode == MODE_ANALYSED ? "outlived the program, and sat idle" : NULL);
    }
}

uint64_t tree_poll(struct tree *tree)
{
    tree->is_leaving |= tree->is_attached && tree->root_has_ended;
    if (tree->root_has_ended && tree->threads != NULL && !tree->is_leaving)
        release_idle_survivors(tree);
    uint64_t deadline = UINT64_MAX;
    struct process *p, *following;
    DL_FOREACH_SAFE (tree->processes, p, following) {
        uint64_t own = poll_process(p);
        deadline = MIN(deadline, own);
    }
    return deadline;
}

bool tree_runs_lone_thread(const struct tree *tree, pid_t tid)
{
    const struct thread *t = tree->threads;
    if (HASH_COUNT(t) != 1 || t->tracee.pid != tid || t->process->crew->holder != t)
        return false;
    const struct interval *interval = t->process->interval;
    return t->parked == PARKED_NOT && interval != NULL &&
           interval->journal.bytes > interval->events_offset + 4 * sizeof(struct event_record);
}

bool tree_has_ended(const struct tree *tree)
{
    return tree->root_has_ended && tree->processes == NULL;
}

bool tree_wait_for_room(struct tree *tree, uint64_t *failing_since_ns)
{
    tree->ledger->forks_failed++;
    do
        tree->serve_slices(tree->loop);
    while (scheduler_is_busy(tree->scheduler));
    children_await_dying();
    if (*failing_since_ns == 0)
        *failing_since_ns = now_ns();
    return !tree->scheduler->abandoned && now_ns() - *failing_since_ns < FORK_PATIENCE_NS;
}
