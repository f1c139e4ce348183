#include "master/capture/process/process.h"

#include "master/os/proc.h"

#include <stdarg.h>

struct thread *tree_find_thread(const struct tree *tree, pid_t tid)
{
    return tree->threads != NULL ? g_hash_table_lookup(tree->threads, GINT_TO_POINTER(tid)) : NULL;
}

void tree_add_problem(struct process *p, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *known = p->timeline != NULL
                            ? stats_process(p->tree->stats, p->timeline->process)->executable
                            : NULL;
    g_autofree char *name = proc_name(p->pid);
    char *problem = p->pid == p->tree->root
                        ? g_strdup_printf("the program %s", text)
                        : g_strdup_printf("process %d (%s) %s", p->pid,
                                          known != NULL ? basename(known) : name, text);
    if (p->timeline != NULL && scheduler_may_pass_windows(p->tree->scheduler, p->timeline) &&
        p->pending_problem == NULL) {
        p->pending_problem = problem;
        return;
    }
    if (!scheduler_is_past_windows(p->tree->scheduler, p->timeline))
        stats_add_problem(p->tree->stats, "%s", problem);
    free(problem);
}

void tree_await_slices(struct tree *tree)
{
    do
        pipeline_serve_lanes(tree->pipeline);
    while (scheduler_is_busy(tree->scheduler));
    children_await_dying();
}

bool tree_wait_for_room(struct tree *tree, uint64_t *failing_since_ns)
{
    tree->stats->forks_failed++;
    tree_await_slices(tree);
    if (*failing_since_ns == 0)
        *failing_since_ns = now_ns();
    return !tree->scheduler->is_abandoned && now_ns() - *failing_since_ns < FORK_PATIENCE_NS;
}

bool process_is_replayed_for_gdb(const struct process *p)
{
    const struct pipeline *pipeline = p->tree->pipeline;
    return p->timeline != NULL ? pipeline_barrier_of(pipeline, p->timeline) != NULL
                               : pipeline->barrier != NULL && p->tree->stats->processes->len == 0;
}

bool process_may_go_direct(const struct process *p)
{
    EACH_NODE (mate, p->tree->pipeline->barrier != NULL ? p->tree->processes : NULL) {
        if (mate->memory_group == p->memory_group && process_is_replayed_for_gdb(mate))
            return false;
    }
    return !p->tree->scheduler->rules.sink.snapshots;
}

void process_go_direct(struct process *p, const char *cause, enum term term)
{
    if (p->direct.cause == NULL || term > p->direct.term) {
        p->direct.cause = cause;
        p->direct.term = term;
    }
    EACH_NODE (mate, p->memory_group->process_count > 1 ? p->tree->processes : NULL) {
        if (mate->memory_group == p->memory_group && mate->mode == MODE_ANALYSED &&
            mate->direct.cause == NULL) {
            mate->direct.cause = SHARING_CAUSE;
            mate->direct.term = TERM_IMAGE;
        }
    }
}

void thread_wake(struct thread *t)
{
    t->process->wakings++;
    ptrace(PTRACE_INTERRUPT, t->tracee.pid, NULL, NULL);
}

void thread_interrupt(struct thread *t)
{
    t->interrupt_sent = true;
    ptrace(PTRACE_INTERRUPT, t->tracee.pid, NULL, NULL);
}

void thread_park(struct thread *t, enum parking waiting_for)
{
    t->parked = waiting_for;
    t->parked_since_ns = now_ns();
}

bool thread_may_inject(const struct thread *t)
{
    return process_has_tool(t->process) || !proc_has_own_filter(t->tracee.pid);
}

bool tree_analyses_program(const struct tree *tree, const char *path)
{
    const char *const *only = (const char *const *)tree->options->only;
    return only == NULL || g_strv_contains(only, basename(path));
}
