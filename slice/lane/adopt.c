/* The life of a process that has adopted a lane: one job, and one message at its end. */
#include "slice/lane/lane.h"

#include "slice/jit/cache/context.h"
#include "slice/plan/program/images.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/debug/debuggee.h"
#include "slice/replay/replay.h"
#include "slice/replay/windows/tool_slice.h"
#include "slice/replay/windows/window_cursor.h"
#include "tools/sdk/tool.h"

#include <argz.h>
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <superdbi_main.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool wants_detach;

static bool is_sound(enum outcome outcome)
{
    return outcome < OUTCOME_CRASHED;
}

/* A thread that has been joined is listed for a moment longer. */
bool lane_has_stray_thread(void)
{
    enum {
        LINKS_WITH_ONE_THREAD = 3,
        LOOKS = 200,
        PAUSE_US = 1000
    };
    struct stat status;
    for (int i = 0; i < LOOKS; i++, usleep(PAUSE_US)) {
        if (!lane.has_main || stat("/proc/self/task", &status) != 0 ||
            status.st_nlink <= LINKS_WITH_ONE_THREAD)
            return false;
    }
    return true;
}

void lane_finish(struct lane_message *message, int result_fd)
{
    proxy_take_over(message, result_fd);
    if (is_sound(message->outcome))
        fflush(NULL);
    if (is_sound(message->outcome) && runtime.has_program &&
        message->request != TOOL_REQUEST_EXIT && fcntl(LANE_DESCRIPTOR_LIMIT - 1, F_GETFD) >= 0) {
        message->outcome = OUTCOME_CRASHED;
        snprintf(message->explanation, sizeof message->explanation,
                 "the tool has more than %d files open, and would lose some",
                 LANE_DESCRIPTOR_LIMIT - 1);
    }
    if (is_sound(message->outcome) && runtime.has_program && !lane.job->is_direct &&
        message->request != TOOL_REQUEST_EXIT && lane_has_stray_thread()) {
        message->outcome = OUTCOME_CRASHED;
        snprintf(message->explanation, sizeof message->explanation, STRAY_THREAD);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    message->user_ns = timeval_ns(usage.ru_utime);
    message->system_ns = timeval_ns(usage.ru_stime);
    const bool has_replayed = runtime.has_program && !lane.job->is_direct;
    if (message->outcome == OUTCOME_VERIFIED && has_replayed &&
        message->request == TOOL_REQUEST_NONE)
        slice_audit(message);
    if (message->outcome == OUTCOME_VERIFIED && has_replayed)
        huge_pages_note_job((uint64_t)usage.ru_minflt);
    if (runtime.has_program && !has_replayed)
        message->spun = variant_sums.spun;
    message->may_be_in_swap = copying_may_meet_swap();
    message->counters = lane.counters;
    tracer_finish_job(message, result_fd);
}

void lane_fail_to_start(const char *cause)
{
    fprintf(stderr, "superdbi: a lane cannot start: %s\n", cause);
    _exit(EXIT_FAILURE);
}

void lane_fail(enum outcome outcome, const char *text)
{
    const int cause = errno;
    struct lane_message message = {.outcome = outcome,
                                   .has_overrun = runtime.has_program && !lane.job->is_direct &&
                                                  slice_has_overrun()};
    snprintf(message.explanation, sizeof message.explanation, "%s", text);
    backing_explain_lack(cause, message.explanation, sizeof message.explanation);
    if (is_sound(outcome))
        variants_end();
    lane_finish(&message, -1);
}

static void require_no_slices(const char *function)
{
    if (lane.job != NULL && (!lane.has_main || (lane_commits() && lane.job->kind == JOB_SLICE)))
        tool_misuse("%s is for a tool with sdbi_main and no slices; one with slices ends a run "
                    "early with -length and -exit",
                    function);
}

void sdbi_exit(int status)
{
    require_no_slices("sdbi_exit");
    bool is_midway = lane.job != NULL && lane.job->kind == JOB_SLICE;
    lane_finish(&(struct lane_message){.outcome = is_midway ? OUTCOME_SAMPLED : OUTCOME_VERIFIED,
                                       .request = TOOL_REQUEST_EXIT,
                                       .exit_status = status},
                -1);
}

void sdbi_detach(void)
{
    require_no_slices("sdbi_detach");
    runtime.ended = wants_detach = true;
}

void sdbi_name_successor(const struct sdbi_successor *successor)
{
    require_no_slices("sdbi_name_successor");
    char *bytes = NULL;
    size_t size = 0;
    if (lane.job == NULL || argz_create((char *const *)successor->words, &bytes, &size) != 0)
        tool_misuse("sdbi_name_successor is for before_syscall, and needs memory for the words");
    int fd = channel_make_file(bytes, size);
    if (fd < 0)
        sdbi_refuse("the words for the next program cannot be passed on: %s", strerror(-fd));
    free(bytes);
    tracer_tell(&(struct lane_message){.kind = LANE_HAS_SUCCESSOR,
                                       .argument = SUCCESSOR_IS_FORCED * successor->is_forced |
                                                   SUCCESSOR_IS_LAST * successor->is_last},
                fd);
    tracer_await_answer(&(struct lane_answer){0});
}

void sdbi_take_time(void)
{
    if (lane.job != NULL)
        lane.job->patience_s = UINT64_MAX;
}

int sdbi_wait_status(void)
{
    return lane.job != NULL ? lane.job->wait_status : 0;
}

/* Undoes what the process has inherited from the program. */
static void make_process_ours(void)
{
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"((uint32_t){DEFAULT_MXCSR}));
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    /* The fork of an attached process is not the tracer's child, and dies as its tracee. If the
     * tracer is gone already, connecting to it fails. */
    if (getppid() == lane.tracer)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* When memory runs out, a slice is the one process that can be run again. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", strlen("1000"));
    close(score);
    mprotect((void *)LANE_STACK_GUARD, MIB, PROT_NONE);
}

/* Waits until the tool's slice_end may run. Returns false if the slice will be dropped. */
static bool wait_to_commit(enum outcome outcome)
{
    struct lane_answer answer;
    tracer_ask(LANE_ASKS_TO_COMMIT, outcome, &answer);
    return answer.may_commit;
}

void lane_begin_slice(void)
{
    const struct job *job = lane.job;
    runtime.ended &= job->serial; /* under -sp 0, all jobs together are one slice to the tool */
    window_cursor_begin(lane.tool, job);
}

void lane_end_slice(enum outcome outcome)
{
    const struct job *job = lane.job;
    struct lane_message message = {.outcome = outcome};
    window_cursor_finish(message.outcome == OUTCOME_VERIFIED, &message);
    if (job->writes_perf_map)
        variants_write_perf_map();
    variants_end();
    if (job->serial)
        images_settle();
    message.request = wants_detach ? TOOL_REQUEST_DETACH : TOOL_REQUEST_NONE;
    if (!lane.has_main)
        lane_finish(&message, tool_slice_finish_job());
    if (!job->serial && job->pass != PASS_COUNT && wait_to_commit(message.outcome))
        tool_slice_close(lane.tool, job);
    lane_finish(&message, -1);
}

static _Noreturn void run_close(const struct job *job)
{
    if (wait_to_commit(OUTCOME_VERIFIED))
        tool_slice_close(lane.tool, job);
    lane_finish(&(struct lane_message){.outcome = OUTCOME_VERIFIED}, -1);
}

static _Noreturn void run_report(const struct job *job)
{
    if (lane_commits())
        tool_slice_drop();
    lane_finish(&(struct lane_message){.outcome = OUTCOME_VERIFIED},
                tool_slice_report(lane.tool, job));
}

/* A tool with sdbi_main is copied before it has run, or at a fork, which an execve often follows.
 */
static _Noreturn void run_copy(void)
{
    struct backing clone;
    int err = copying_clone(&clone, !lane.has_main);
    if (err)
        slice_fail(OUTCOME_CRASHED, "a lane cannot be copied: %s", strerror(-err));
    struct lane_entry entry = lane.entry;
    entry.segment = clone.segment;
    tracer_finish_boot(entry, clone.fd, lane_commits());
}

static void send_log_line(enum log_subsystem subsystem, const char *line)
{
    struct lane_message message = {.kind = LANE_HAS_LOG_LINE, .argument = subsystem};
    snprintf(message.explanation, sizeof message.explanation, "%s", line);
    tracer_tell(&message, -1);
}

void lane_adopt(int file)
{
    const int err = backing_adopt(file, lane.entry.core);
    make_process_ours();
    lane.counters = (struct slice_counters){0};
    tracer_connect();
    struct job job;
    int fds[JOB_FD_COUNT];
    tracer_receive_job(&job, fds);
    lane.job = &job;
    /* A slice that is killed is run again, and a proxy is not. */
    prctl(PR_SET_NAME, job.is_direct ? "superdbi-proxy" : "superdbi-slice");
    sources_begin_job();
    log_start(job.log_mask, send_log_line);
    runtime.has_program = job.kind == JOB_SLICE && err == 0;
    errno = -err;
    if (err)
        slice_fail(OUTCOME_CRASHED, "its lane cannot be mapped: %s", strerror(-err));
    if (job.kind == JOB_CLONE)
        run_copy();
    runtime.is_direct = job.is_direct;
    runtime.lacks_memory = &job.lacks_memory;
    runtime.pid = job.pid;
    runtime.parent = job.parent;
    if (lane.has_lost_arenas) {
        variants_forget();
        huge_pages_forget();
    }
    lane.has_lost_arenas = false;
    if (shared_memory_attach() != 0 || outside_lay_all() != 0)
        slice_fail(OUTCOME_CRASHED, "the tool's shared memory cannot be attached");
    variants_run_directly(NULL);
    if (job.is_direct)
        proxy_serve(fds[JOB_FD_ORDERS]);
    signals_catch();
    if (job.kind == JOB_REPORT)
        run_report(&job);
    if (job.kind == JOB_CLOSE)
        run_close(&job);
    if (!job.careful && !job.spares_memory)
        huge_pages_make();
    debuggee_begin(lane.tool, &job, fds[JOB_FD_ORDERS]);
    lane_begin_slice();
    lane_end_slice(slice_run(lane.tool, &job, fds[JOB_FD_JOURNAL], &lane.counters));
}
