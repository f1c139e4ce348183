/* The life of a process that has adopted a lane: one job, and one message at its end. */
#include "slice/lane/lane.h"

#include "merge/contract/channel.h"
#include "slice/debug/steering.h"
#include "slice/instrument/images.h"
#include "slice/instrument/runtime.h"
#include "slice/jit/context.h"
#include "slice/lane/layout.h"
#include "slice/lane/link.h"
#include "slice/lane/segments.h"
#include "slice/lane/signals.h"
#include "slice/slice.h"
#include "slice/source.h"
#include "slice/windows/course.h"
#include "slice/windows/gather.h"
#include "slice/windows/variants.h"
#include "tools/sdk/tool.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <superdbi_main.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct job *job_in_hand; /* NULL while the lane boots */
static bool wants_detach;

static bool is_sound(enum outcome outcome)
{
    return outcome < OUTCOME_CRASHED;
}

static void note_usage(struct lane_message *message)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    message->user_ns = timeval_ns(usage.ru_utime);
    message->system_ns = timeval_ns(usage.ru_stime);
}

static _Noreturn void finish(struct lane_message *message, int result_fd)
{
    if (is_sound(message->outcome))
        fflush(NULL);
    if (is_sound(message->outcome) && runtime.has_program && message->parting != PARTING_EXIT &&
        fcntl(LANE_DESCRIPTOR_LIMIT - 1, F_GETFD) >= 0) {
        message->outcome = OUTCOME_CRASHED;
        snprintf(message->explanation, sizeof message->explanation,
                 "the tool has more than %d files open, and would lose some",
                 LANE_DESCRIPTOR_LIMIT - 1);
    }
    note_usage(message);
    if (message->outcome == OUTCOME_VERIFIED && runtime.has_program &&
        message->parting == PARTING_NONE)
        slice_audit(message);
    message->counters = lane.counters;
    link_finish_job(message, result_fd);
}

void slice_fail(enum outcome outcome, const char *format, ...)
{
    struct lane_message message = {.outcome = outcome,
                                   .has_overrun = runtime.has_program && slice_has_overrun()};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.explanation, sizeof message.explanation, format, arguments);
    va_end(arguments);
    if (is_sound(outcome))
        variants_end();
    finish(&message, -1);
}

static void require_no_slices(const char *function)
{
    if (!lane.has_main || (lane_takes_turns() && job_in_hand->kind == JOB_SLICE))
        tool_misuse("%s is for a tool with sdbi_main and no slices; one with slices ends a run "
                    "early with -length and -exit",
                    function);
}

void sdbi_exit(int status)
{
    if (job_in_hand != NULL)
        require_no_slices("sdbi_exit");
    bool is_midway = job_in_hand != NULL && job_in_hand->kind == JOB_SLICE;
    finish(&(struct lane_message){.outcome = is_midway ? OUTCOME_SAMPLED : OUTCOME_VERIFIED,
                                  .parting = PARTING_EXIT,
                                  .exit_status = status},
           -1);
}

void sdbi_detach(void)
{
    if (job_in_hand != NULL)
        require_no_slices("sdbi_detach");
    runtime.ended = wants_detach = true;
}

int sdbi_wait_status(void)
{
    return job_in_hand != NULL ? job_in_hand->wait_status : 0;
}

/* Undoes what the process has inherited from the program. */
static void make_process_ours(void)
{
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"((uint32_t){DEFAULT_MXCSR}));
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    prctl(PR_SET_NAME, "superdbi-slice");
    /* The fork of an attached process dies as the master's tracee. If the master is gone already,
     * its socket is too. */
    if (getppid() == lane.master)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* When memory runs out, a slice is the one process that can be run again. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", strlen("1000"));
    close(score);
    mprotect((void *)LANE_STACK_GUARD, MIB, PROT_NONE);
}

static _Noreturn void run_slice(const struct job *job, int journal_fd)
{
    runtime.ended &= job->serial; /* under -sp 0, all jobs together are one slice to the tool */
    course_begin(lane.tool, job);
    struct lane_message message = {.outcome =
                                       slice_run(lane.tool, job, journal_fd, &lane.counters)};
    course_finish(message.outcome == OUTCOME_VERIFIED, &message);
    if (job->writes_perf_map)
        variants_write_perf_map();
    variants_end();
    if (job->serial)
        images_settle();
    message.parting = wants_detach ? PARTING_DETACH : PARTING_NONE;
    if (!lane.has_main)
        finish(&message, gather_finish_job());
    if (!job->serial && job->pass != PASS_COUNT && source_wait_for_turn(message.outcome))
        gather_close(lane.tool, job);
    finish(&message, -1);
}

static _Noreturn void run_close(const struct job *job)
{
    if (source_wait_for_turn(OUTCOME_VERIFIED))
        gather_close(lane.tool, job);
    finish(&(struct lane_message){.outcome = OUTCOME_VERIFIED}, -1);
}

static _Noreturn void run_report(const struct job *job)
{
    if (lane_takes_turns())
        gather_drop();
    finish(&(struct lane_message){.outcome = OUTCOME_VERIFIED}, gather_report(lane.tool, job));
}

static _Noreturn void run_copy(void)
{
    struct lane_entry entry = lane.entry;
    int err = segments_copy(&entry.segment);
    if (err)
        slice_fail(OUTCOME_CRASHED, "a lane cannot be copied: %s", strerror(-err));
    link_finish_boot(entry, lane_takes_turns());
}

void lane_adopt(void)
{
    make_process_ours();
    lane.counters = (struct slice_counters){0};
    link_connect();
    struct job job;
    int fds[JOB_FD_COUNT];
    link_receive_job(&job, fds);
    job_in_hand = &job;
    runtime.has_program = job.kind == JOB_SLICE;
    if (job.kind == JOB_COPY)
        run_copy();
    runtime.pid = job.pid;
    runtime.parent = job.parent;
    if (lane.is_new_copy)
        variants_forget();
    lane.is_new_copy = false;
    if (segments_attach_shared() != 0)
        slice_fail(OUTCOME_CRASHED, "the tool's shared memory cannot be attached");
    signals_catch(&job);
    if (job.kind == JOB_REPORT)
        run_report(&job);
    if (job.kind == JOB_CLOSE)
        run_close(&job);
    steering_begin(lane.tool, &job, fds[JOB_FD_ORDERS]);
    run_slice(&job, fds[JOB_FD_JOURNAL]);
}
