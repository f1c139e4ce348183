/* The three ways into a lane: booting it, adopting it from a snapshot's child, and adopting it from
 * a fork of the tracer. */
#include "master/lanes/lanes.h"
#include "master/lanes/mapping.h"
#include "master/os/children.h"
#include "master/os/dead_man_switch.h"
#include "master/os/host.h"
#include "master/ptrace/affinity.h"
#include "master/ptrace/lending.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <asm/prctl.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns the tool's own words, which the caller frees; the options only borrow. */
static char **use_words(struct options *options, char **words)
{
    char **own = g_memdup2(words + 1, g_strv_length(words) * sizeof *words), **end = own;
    while (*end != NULL && strcmp(*end, "--") != 0)
        end++;
    options->tool_path = words[0];
    options->tool_words = own;
    options->command = *end != NULL ? end + 1 : end;
    *end = NULL;
    return own;
}

int lane_boot(struct lane *lane, pid_t program, pid_t parent, char **words)
{
    const struct lanes *lanes = lane->pool;
    struct options options = *lanes->options;
    g_autofree char **tool_words = words != NULL ? use_words(&options, words) : NULL;
    if (!lane->has_tool)
        options_use_no_tool(&options);
    int output = options.tool_has_main ? dup(lanes->output) : -1; /* which is inherited */
    char *own[] = {host_library_path("superdbi-boot"),
                   host_library_path("superdbi-lane"),
                   g_strdup(lanes->address),
                   g_strdup_printf("%d", lanes->windows_fd),
                   g_strdup_printf("%d", output),
                   g_strdup_printf("%d", program),
                   g_strdup_printf("%d", parent),
                   g_strdup_printf("%d", options.tool_reads_process),
                   NULL};
    g_auto(GStrv) argv = options_pass_on(&options, own);
    pid_t pid = children_spawn(ROLE_BOOT, argv, lanes->windows_fd);
    close(output);
    LOG(LOG_LANES, "process %d boots a lane", pid);
    if (pid < 0)
        return pid;
    lane->pid = pid;
    lane->state = LANE_BOOTING;
    return 0;
}

/* The job is sent when the process connects. */
static void give_job(struct lane *lane, struct job job, pid_t pid)
{
    const struct lanes *lanes = lane->pool;
    INVARIANT(lane->state == LANE_IDLE);
    job.careful |= lanes->options->careful;
    job.patience_s = lanes->options->patience_s;
    job.log_mask = log_mask;

    job.cpuid_core = lanes->cpuid_core;
    job.is_stored = lanes->recorded != NULL;
    job.stored.processor = lanes->recorded_processor;
    job.tool_descriptors = lane->tool_numbers;
    lane->job = job;
    lane->state = LANE_BUSY;
    lane->pid = pid;
    affinity_set_free(pid);
}

/* Returns the process's descriptor of the file. Unlike a segment, that covers only some of the
 * range, so the kernel would not find the program's mappings in the way. */
static long inject_file(const struct lane *lane, struct tracee *process)
{
    const struct extent core = lane->entry.core;
    if (lane_find_clash(process->pid) != 0)
        return -EEXIST;
    const long fd =
        tracee_open_memory(process) ?: lending_give(process, lane->file, core.range.start);
    close_if_open(&process->memory_fd);
    if (fd < 0)
        return fd;
    const long result =
        TRACEE_CALL(process, SYS_mmap, core.range.start, range_bytes(core.range), LANE_PROTECTION,
                    MAP_SHARED | MAP_FIXED, (uint64_t)fd, core.offset);
    return result < 0 ? result : fd;
}

int lane_start_slice(struct lane *lane, struct job job, struct tracee *process,
                     const struct slice_inputs *inputs, int orders)
{
    const long attached =
        lane->file >= 0
            ? inject_file(lane, process)
            : TRACEE_CALL(process, SYS_shmat, (uint64_t)lane->entry.segment, LANE_START, SHM_EXEC);
    process->regs.rdi = lane->file >= 0 ? (uint64_t)attached : UINT64_MAX;
    process->regs.rip = lane->entry.pc;
    process->regs.rsp = lane->entry.stack_pointer;
    process->regs.fs_base = lane->entry.fs_base;
    process->regs.orig_rax = UINT64_MAX;
    int err = attached < 0 ? (int)attached : tracee_store_registers(process);
    if (err) {
        children_signal(process->pid, SIGKILL);
        return err;
    }
    LOG(LOG_LANES, "process %d runs slice %" PRIu64 " of process %d%s%s", process->pid, job.slice,
        job.pid, job.pass == PASS_COUNT ? ", to count it" : "", job.careful ? ", carefully" : "");
    job.stored.executable_inode = inputs->start->executable_inode;
    job.journal_bytes = inputs->journal_bytes;
    give_job(lane, job, process->pid);
    lane->inputs = inputs;
    lane->orders = orders;
    if (process->is_foreign)
        children_keep_traced(process->pid);
    tracee_resume(process, process->is_foreign ? PTRACE_CONT : PTRACE_DETACH, 0);
    return 0;
}

static _Noreturn void enter_lane(struct lane_entry entry, int file)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0); /* see children.h */
    if (lane_map_core(&entry, file, true) == MAP_FAILED)
        _exit(EXIT_FAILURE);
    const int kept = file >= 0 ? dup2(file, 0) : -1;
    closefrom(kept + 1);
    register long argument __asm__("r12") = kept;
    __asm__ volatile("syscall; mov %0, %%rsp; mov %2, %%rdi; jmp *%1"
                     :
                     : "b"(entry.stack_pointer), "d"(entry.pc), "r"(argument), "a"(SYS_arch_prctl),
                       "D"(ARCH_SET_FS), "S"(entry.fs_base)
                     : "memory");
    __builtin_unreachable();
}

int lane_start_job(struct lane *lane, struct job job)
{
    struct dead_man_switch_copies copies = dead_man_switch_expect_copies();
    pid_t pid = fork();
    if (pid == 0)
        enter_lane(lane->entry, lane->file);
    int err = pid < 0 ? -errno : 0;
    dead_man_switch_await_closing(copies);
    if (err)
        return err;
    LOG(LOG_LANES, "process %d %s", pid,
        job.kind == JOB_CLONE ? "clones a lane"
        : job.is_direct       ? "is a proxy"
                              : "reports");
    children_add(pid, ROLE_SLICE);
    give_job(lane, job, pid);
    return 0;
}

int lane_clone(struct lane *lane, struct lane *clone)
{
    int err = lane_start_job(lane, (struct job){.kind = JOB_CLONE});
    if (err == 0) {
        lane->clone = clone;
        clone->state = LANE_BOOTING;
    }
    return err;
}
