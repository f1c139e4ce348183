#include "master/tree/escapes/rehearsal.h"

#include "master/attach/survey.h"
#include "master/children.h"

#include <sched.h>
#include <sys/syscall.h>

static void dismiss(struct tracee *clone, struct tracee *parent, struct loan *loan)
{
    int status;
    if (!clone->ended)
        kill(clone->pid, SIGKILL);
    while (children_wait(clone->pid, &status, 0) == clone->pid && WIFSTOPPED(status))
        continue;
    while (call_will_restart(TRACEE_CALL(parent, loan, SYS_wait4, (uint64_t)clone->pid, 0, __WALL)))
        continue;
}

/* A child that has executed a program sends SIGCHLD when it ends, so this one's parent is a clone
 * too. It runs no instruction but that of the call. */
static bool fails_in_child(struct tracee *parent, const struct call *call)
{
    struct tracee child;
    struct loan none = {0};
    if (tracee_clone(parent, &none, CLONE_VM, &child) != 0)
        return false;
    bool fails = tracee_call(&child, &none, call->number, call->args) < 0 && !child.ended;
    dismiss(&child, parent, &none);
    return fails;
}

bool rehearsal_fails(struct thread *t)
{
    struct tracee *tracee = &t->tracee, middle;
    struct loan loan;
    if ((t->process->mode != MODE_ANALYSED && survey_has_own_filter(tracee->pid)) ||
        tracee_borrow(tracee, &loan, 0) != 0)
        return false;
    bool fails = false;
    if (tracee_clone(tracee, &loan, CLONE_VM | CLONE_FILES | CLONE_FS, &middle) == 0) {
        fails = fails_in_child(&middle, &t->call);
        dismiss(&middle, tracee, &loan);
    }
    return tracee_give_back(tracee, &loan) == 0 && fails;
}
