/* The entry and the exit of execve, where it is decided whether the new program is analysed. */
#include "master/capture/stops/stops.h"

#include "master/capture/boundaries/boundaries.h"
#include "master/capture/lifecycle/lifecycle.h"
#include "master/capture/residence/residence.h"
#include "master/capture/transparency/planting.h"
#include "master/capture/transparency/settings.h"
#include "master/capture/transparency/signal_state.h"
#include "master/capture/turns/turns.h"
#include "master/os/executable.h"
#include "master/os/proc.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

void stops_enter_exec(struct thread *t)
{
    const struct call *call = &t->call;
    bool is_at = call->number == SYS_execveat;
    char path[CALL_PATH_BYTES];
    call_file_path(&t->tracee, is_at ? (int)call->args[0] : AT_FDCWD, call->args[is_at], path);
    enum executable_kind kind = executable_inspect(path);
    if ((kind == EXECUTABLE_PRIVILEGED &&
         proc_status_number(t->tracee.pid, "\nNoNewPrivs:", 10) != 0) ||
        (kind != EXECUTABLE_X86_64 && kind != EXECUTABLE_ABSENT && unsupported_dry_run_fails(t)))
        kind = EXECUTABLE_X86_64;
    if (kind == EXECUTABLE_X86_64)
        settings_enter_exec(t);
    if (kind == EXECUTABLE_X86_64 && t->process->mode == MODE_ANALYSED)
        boundary_at_call(t, REASON_EXEC, true);
    if (kind == EXECUTABLE_X86_64 || kind == EXECUTABLE_ABSENT)
        return;
    g_autofree char *cause =
        g_strdup_printf("executes %s, %s", basename(path), executable_kind_name(kind));
    boundary_release_at_call(t, tree_analyses_program(t->process->tree, path) ? cause : NULL);
}

/* -only may name the file, or the path that execve was given: that of a link or a script. */
static bool is_wanted(const struct thread *t)
{
    const struct tree *tree = t->process->tree;
    if (tree->options->only == NULL)
        return true;
    char given[CALL_PATH_BYTES];
    g_autofree char *executable = proc_executable(t->tracee.pid);
    guest_addr address = traps_find_auxiliary_value(&t->tracee, AT_EXECFN);
    given[tracee_read_some(&t->tracee, address, given, sizeof given - 1)] = '\0';
    return tree_analyses_program(tree, executable) || tree_analyses_program(tree, given);
}

static void start_watching(struct thread *t)
{
    struct process *p = t->process;
    if (p->has_traps) {
        traps_disarm(t, 0);
        affinity_restore(&t->affinity, t->tracee.pid);
    }
    p->has_traps = false;
    p->mode = MODE_WATCHED;
    turn_withdraw(t);
    tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
}

void stops_start_image(struct thread *t)
{
    struct process *p = t->process;
    t->image_replaced = false;
    t->tid_address = 0;
    int err = lifecycle_replace_image(t);
    p->plain_input = 0;
    memory_group_enter(p, NULL);
    views_replace_image(&p->mappings.views, 0);
    p->is_shell = p->tree->options->shell && !p->tree->root_has_started;
    p->tree->root_has_started = true;
    if (err == 0)
        settings_finish_exec(t);
    if (err == 0 && (p->is_shell || !is_wanted(t))) {
        start_watching(t);
        return;
    }
    if (!p->has_traps)
        affinity_pin(&t->affinity, t->tracee.pid);
    p->has_traps = true;
    p->mode = MODE_ANALYSED;
    p->memory_group->holder = t;
    lifecycle_begin_analysis(t);
    views_replace_image(&p->mappings.views, t->tracee.pid);
    signal_state_start_image(t);
    fallback_start_image(p);
    if (err == 0 && t->tracee.regs.cs == CODE_SEGMENT_64 && p->direct.cause == NULL)
        planting_start(t, true);
    if (err || (err = traps_arm(t)) != 0)
        release_after_failure(t, 0, "take control of its clocks", err);
}
