/* Why a slice cannot run, as far as the host can tell; and the failures that -fault asks for. */
#include "master/pipeline/jobs.h"

#include "master/lanes/mapping.h"
#include "master/os/host.h"
#include "tools/base/invariant.h"

#include <inttypes.h>
#include <sys/resource.h>

struct event failures_explain_start(const struct interval *interval, int err)
{
    guest_addr clash = lane_find_clash(interval->data->inputs.start->tracee.pid);
    g_autofree char *cause =
        clash != 0
            ? g_strdup_printf("the program uses %#" PRIx64 ", where lanes lie", clash)
            : g_strdup_printf("it cannot be started in a lane: %s%s", strerror(-err),
                              err == -ENOMEM
                                  ? "; `ulimit -v` may leave no room for one beside the program"
                                  : "");
    return (struct event){ON_LAUNCH_FAILED,
                          .outcome = clash != 0 ? OUTCOME_UNSUPPORTED : OUTCOME_CRASHED,
                          .cause = g_intern_string(cause),
                          .blame = clash != 0 ? NULL : failures_blame_limit(interval)};
}

/* Slices inherit the program's hard limits, which only root could raise again. */
const char *failures_blame_limit(const struct interval *interval)
{
    const struct snapshot *start = interval != NULL ? interval->data->inputs.start : NULL;
    struct rlimit files;
    if (start != NULL && prlimit(start->tracee.pid, RLIMIT_NOFILE, NULL, &files) == 0 &&
        files.rlim_max <= LANE_DESCRIPTOR_LIMIT)
        return "the program's hard RLIMIT_NOFILE leaves no room for a slice";
    return NULL;
}

bool failures_apply(const struct scheduler *s, const struct interval *interval, unsigned kind)
{
    const struct fault *fault = &s->options->fault;
    return fault->kind == kind && fault->slice == interval->entry &&
           stats_slice(s->stats, interval->entry)->runs < fault->attempts;
}

void failures_inject(const struct scheduler *s, const struct interval *interval,
                     struct tracee *process, struct job *job)
{
    INVARIANT(!failures_apply(s, interval, FAULT_BUG));
    job->breaks_invariant = failures_apply(s, interval, FAULT_LANE_BUG);
    if (!failures_apply(s, interval, FAULT_FLIP))
        return;
    guest_addr address = s->options->fault.address;
    uint8_t byte;
    if (tracee_open_memory(process) == 0 && tracee_read(process, address, &byte, 1) == 0)
        tracee_write(process, address, &(uint8_t){(uint8_t)~byte}, 1);
    close_if_open(&process->memory_fd);
}
