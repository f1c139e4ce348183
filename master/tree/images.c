#include "master/tree/images.h"

#include "master/executable.h"
#include "master/follow/boundaries.h"
#include "master/follow/settings.h"
#include "master/follow/signals.h"
#include "master/follow/syscalls.h"
#include "master/follow/thread.h"
#include "master/follow/traps.h"
#include "master/follow/waits/restarts.h"
#include "master/host.h"
#include "master/tree/births.h"
#include "master/tree/escapes/escapes.h"
#include "master/tree/escapes/rehearsal.h"
#include "master/tree/pauses.h"
#include "master/tree/release.h"
#include "master/tree/turns.h"
#include "master/tree/vforks.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/syscall.h>
#include <utlist.h>

int images_open_memory(struct thread *t)
{
    int err = tracee_open_memory(&t->tracee);
    t->process->memory_fd = t->tracee.memory_fd;
    return err;
}

bool images_is_named(const struct options *options, const char *path)
{
    return options->only == NULL ||
           g_strv_contains((const char *const *)options->only, basename(path));
}

static bool may_gain_privileges(const struct thread *t)
{
    g_autofree char *status = read_status(t->tracee.pid);
    return number_after(status, "\nNoNewPrivs:", 10, 0) == 0;
}

void images_enter_exec(struct thread *t)
{
    const struct call *call = &t->call;
    bool is_at = call->number == SYS_execveat;
    char path[CALL_PATH_BYTES];
    call_file_path(&t->tracee, is_at ? (int)call->args[0] : AT_FDCWD, call->args[is_at], path);
    enum executable_kind kind = executable_inspect(path);
    if ((kind == EXECUTABLE_PRIVILEGED && !may_gain_privileges(t)) ||
        (kind != EXECUTABLE_X86_64 && kind != EXECUTABLE_ABSENT && rehearsal_fails(t)))
        kind = EXECUTABLE_X86_64;
    if (kind == EXECUTABLE_X86_64)
        settings_enter_exec(t);
    if (kind == EXECUTABLE_X86_64 && t->process->mode == MODE_ANALYSED)
        boundary_at_call(t, REASON_EXEC, true);
    if (kind == EXECUTABLE_X86_64 || kind == EXECUTABLE_ABSENT)
        return;
    char *cause = format_text("executes %s, %s", basename(path), executable_kind_name(kind));
    release_at_call(t, images_is_named(t->process->tree->options, path) ? cause : NULL);
    free(cause);
}

static char *find_executable(const struct thread *t)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", t->tracee.pid);
    char *path = g_file_read_link(link, NULL);
    return path != NULL ? path : g_strdup("");
}

/* By its file's name, or by the one that execve was given, which may be a link's or a script's. */
static bool is_wanted(const struct thread *t)
{
    const struct options *options = t->process->tree->options;
    char given[CALL_PATH_BYTES], *executable = find_executable(t);
    guest_addr address = traps_find_auxiliary_value(&t->tracee, AT_EXECFN);
    given[tracee_read_some(&t->tracee, address, given, sizeof given - 1)] = '\0';
    bool wanted = images_is_named(options, executable) || images_is_named(options, given);
    g_free(executable);
    return wanted;
}

char **images_read_command(pid_t pid)
{
    char path[32], *text = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    g_file_get_contents(path, &text, &size, NULL);
    GPtrArray *words = g_ptr_array_new();
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_ptr_array_add(words, g_strdup(text + at));
    g_ptr_array_add(words, NULL);
    g_free(text);
    return (char **)g_ptr_array_free(words, FALSE);
}

void images_begin_analysis(struct thread *t)
{
    struct process *p = t->process;
    if (p->strand == NULL) {
        p->strand = scheduler_add_strand(p->tree->scheduler, p->pid, p->parent, p->legacy);
        p->strand->views = &p->mappings.views;
        meter_init(&p->meter, p->pid);
    }
    struct process_entry *entry = ledger_process(p->tree->ledger, p->strand->process);
    g_free(entry->executable);
    g_strfreev(entry->command);
    entry->executable = find_executable(t);
    entry->command = images_read_command(p->pid);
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

void images_start(struct thread *t)
{
    struct process *p = t->process;
    t->image_replaced = false;
    t->tid_address = 0;
    vforks_stop_sharing(p);
    settings_start_image(t);
    p->plain_input = 0;
    p->vdso = (struct vdso){0};
    p->scratch.mapped_bytes = 0;
    p->scratch.is_parents = false;
    crew_enter(p, NULL);
    views_replace_image(&p->mappings.views, NULL);
    p->is_shell = p->tree->options->shell && !p->tree->root_has_started;
    p->tree->root_has_started = true;
    int err = images_open_memory(t);
    if (err == 0)
        settings_finish_exec(t);
    if (err == 0 && (p->is_shell || !is_wanted(t))) {
        start_watching(t);
        return;
    }
    if (!p->has_traps)
        affinity_pin(&t->affinity, t->tracee.pid, !p->tree->traps_cpuid);
    p->has_traps = true;
    p->mode = MODE_ANALYSED;
    p->crew->holder = t;
    images_begin_analysis(t);
    char executable[32];
    snprintf(executable, sizeof executable, "/proc/%d/exe", t->tracee.pid);
    views_replace_image(&p->mappings.views, executable);
    signals_start_image(t);
    if (err || (err = traps_arm(t)) != 0)
        release_after_failure(t, 0, "take control of its clocks", err);
}

static void finish_watched_call(struct thread *t)
{
    t->call_state = CALL_NONE;
    syscalls_settle(t);
    pauses_end(t);
    escapes_finish_call(t);
    signals_stop_holding(t);
    if (t->call.number == SYS_rt_sigaction && t->call.result == 0)
        signals_note_new_action(t->process, (int)t->call.args[0]);
}

static void enter_watched_call(struct thread *t)
{
    t->tracee.at_syscall_entry = true;
    syscalls_note_entry(t);
    escapes_enter_call(t);
    if (t->process->mode != MODE_WATCHED)
        return;
    escapes_begin_call(t);
    if (t->rule.is_setting)
        settings_begin_call(t);
    if (t->rule.handling == HANDLE_SKIP)
        call_skip(&t->tracee);
    if (t->rule.handling == HANDLE_EXEC)
        images_enter_exec(t);
    t->demand = file_call_plan_watched(&t->process->mappings.views, &t->tracee, &t->rule, &t->call);
    if (pauses_begin(t))
        thread_park(t, PARKED_FOR_OTHERS);
}

static void watch_call(struct thread *t)
{
    if (t->image_replaced) {
        finish_watched_call(t);
        images_start(t);
        if (thread_is_followed(t))
            thread_go_on(t);
        return;
    }
    if (t->call_state == CALL_NONE)
        enter_watched_call(t);
    else if (!restarts_take_stop(t))
        finish_watched_call(t);
    if (t->process->mode == MODE_WATCHED && t->parked == PARKED_NOT)
        tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
}

uint64_t images_poll_watched(struct process *p)
{
    uint64_t deadline = UINT64_MAX;
    struct thread *t;
    DL_FOREACH (p->tree->pausers != NULL ? p->threads : NULL, t) {
        if (t->parked == PARKED_NOT)
            continue;
        if (pauses_try_to_finish(t)) {
            t->parked = PARKED_NOT;
            tracee_resume(&t->tracee, PTRACE_SYSCALL, 0);
        }
        deadline = now_ns() + MILLISECOND_NS;
    }
    return deadline;
}

void images_watch(struct thread *t, int status)
{
    int event = stop_event(status), signal = WSTOPSIG(status);
    if (tracee_fetch_registers(&t->tracee) != 0)
        return;
    if (event == 0 && signal == SYSCALL_STOP) {
        watch_call(t);
        return;
    }
    if (event != 0 && event != PTRACE_EVENT_STOP)
        births_on_event(t, event);
    if (event == 0 && !signals_note_arrival(t, signal) && t->call_state == CALL_INTERRUPTED) {
        restarts_call_off(t);
        finish_watched_call(t);
    }
    bool is_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    if (event == PTRACE_EVENT_STOP && t->process->pid == t->process->tree->root)
        t->process->tree->root_stop_signal = is_stopped ? signal : 0;
    if (t->process->mode == MODE_WATCHED)
        tracee_resume(&t->tracee, is_stopped ? PTRACE_LISTEN : PTRACE_SYSCALL,
                      event == 0 ? signal : 0);
}
