#include "master/pipeline/survey.h"

#include "master/os/proc.h"
#include "master/pipeline/jobs.h"
#include "tools/base/log.h"

#include <inttypes.h>

#define LONGEST_GAP_NS (250 * MILLISECOND_NS)

enum {
    TIME_FOR_A_SURVEYS_TIME = 16,
};

/* A batch gives each run its part of half the job's memory. */
static struct gauges take_share(const struct pipeline *p)
{
    struct gauges own = p->survey.gauges;
    if (p->scheduler.options->share_path != NULL && own.summed_limit != BOUNDLESS)
        own.summed_limit = MIN(own.summed_limit, 2 * p->scheduler.memory.allowed_bytes);
    return own;
}

void survey_start(struct pipeline *p)
{
    p->survey.gauges = gauges_open("", p->scheduler.options->pid);
    survey_take(p);
}

static uint64_t measure_largest_lane(const struct pipeline *p)
{
    uint64_t largest = 0;
    EACH_NODE (slot, p->scheduler.lanes) {
        const struct interval *interval = slot->work.interval;
        const pid_t pid = interval == NULL               ? 0
                          : interval_is_direct(interval) ? interval->timeline->pid
                                                         : jobs_find_process(slot);
        const uint64_t bytes = pid != 0 ? proc_status_number(pid, "\nRssShmem:", 10) * KIB : 0;
        largest = MAX(largest, bytes);
    }
    return largest;
}

void survey_take(struct pipeline *p)
{
    const uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const struct gauges own = take_share(p);
    const struct amounts room = gauges_read_room(&own);
    pipeline_post(p, (struct event){ON_SURVEY, .room = room, .bytes = measure_largest_lane(p)});
    const uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    LOG(LOG_MEMORY, "a survey of %.4f s finds room for %" PRIu64 " bytes, and lanes of %" PRIu64,
        to_seconds(cost_ns), amounts_least(room), p->scheduler.memory.lane_bytes);
    p->survey.last_ns = now_ns();
    p->survey.least_gap_ns = TIME_FOR_A_SURVEYS_TIME * cost_ns;
    p->survey.gap_ns = MIN(pacing_filling_ns(amounts_least(room)), LONGEST_GAP_NS);
}

uint64_t survey_take_if_older(struct pipeline *p, uint64_t age_ns)
{
    const struct survey *survey = &p->survey;
    if (recent_ns() >= survey->last_ns + MAX(survey->least_gap_ns, MIN(survey->gap_ns, age_ns)))
        survey_take(p);
    return survey->last_ns + MAX(survey->least_gap_ns, survey->gap_ns);
}

struct amounts survey_weigh(const struct snapshot *snapshot)
{
    if (snapshot == NULL)
        return (struct amounts){0};
    struct amounts fork = gauges_weigh_fork(snapshot->tracee.pid);
    fork.bytes[GAUGE_REAL] += snapshot->copied_bytes;
    return fork;
}
