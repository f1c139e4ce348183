#include "master/os/children.h"
#include "master/os/host.h"
#include "master/os/progress_line.h"
#include "master/pipeline/jobs.h"
#include "master/pipeline/share.h"
#include "master/pipeline/sink.h"
#include "master/pipeline/source.h"
#include "master/pipeline/survey.h"
#include "tools/base/invariant.h"

#include <sys/wait.h>

#define CHORES_NS (250 * MILLISECOND_NS)
#define FIRST_PROGRESS_NS SECOND_NS
#define BRIEFLY_NS (10 * MILLISECOND_NS)
#define POOL_LIMIT_BYTES (256 * MIB)

static struct pipeline *running;

/* An invariant may break in the middle of a step, so the analysis is abandoned only at the next
 * dispatch. */
static void on_broken_invariant(const char *text)
{
    if (running->is_broken)
        return;
    running->is_broken = true;
    progress_line_clear();
    fprintf(stderr, "superdbi: the analysis ends here, for %s\n", text);
    stats_add_problem(running->scheduler.stats, "%s", text);
}

void pipeline_init(struct pipeline *p, const struct options *options, const struct windows *windows,
                   struct run_stats *stats)
{
    scheduler_init(&p->scheduler, options, windows, stats);
    p->lanes.options = options;
    p->lanes.loop = &p->loop;
    p->events = g_array_new(FALSE, FALSE, sizeof(struct event));
    running = p;
    invariant_set_handler(on_broken_invariant);
    survey_start(p);
}

/* The debugger reads journals after their release, and so may a sink that has been abandoned. */
static uint64_t find_pool_limit(const struct pipeline *p)
{
    const struct scheduler *s = &p->scheduler;
    return s->options->debug.is_wanted || s->is_abandoned || s->options->careful
               ? 0
               : MIN(POOL_LIMIT_BYTES, pacing_slice_bytes(&s->pacing));
}

static void drop_snapshots(struct interval_data *data)
{
    snapshot_release(g_steal_pointer(&data->inputs.start));
    snapshot_release(g_steal_pointer(&data->inputs.reference));
}

/* No slice runs again once it is delivered, so its snapshots need not wait for earlier ones. */
static void deliver(struct pipeline *p, struct interval *interval)
{
    if (!interval->has_result)
        close_if_open(&interval->data->result_fd);
    if (!p->sink->needs.snapshots)
        drop_snapshots(interval->data);
    p->sink->take(p->sink, interval);
}

static void release(struct pipeline *p, struct interval *interval)
{
    struct interval_data *data = interval->data;
    drop_snapshots(data);
    if (!interval_is_direct(interval))
        journal_pool_take_back(&p->journals, &data->journal, find_pool_limit(p));
    close_if_open(&data->result_fd);
    g_free(data);
    g_free(interval);
}

static void perform(struct pipeline *p, const struct action *action)
{
    if (action->lane != NULL) {
        jobs_perform(p, action);
    } else if (action->type == DO_DELIVER) {
        deliver(p, action->interval);
    } else if (action->type == DO_RELEASE) {
        release(p, action->interval);
    } else if (action->type == DO_CLOSE && p->sink->close_process != NULL) {
        p->sink->close_process(p->sink, action->timeline->process);
    } else if (action->type == DO_EXPLAIN_LOSS && p->source->explain_loss != NULL) {
        p->source->explain_loss(p->source, action->interval);
    }
}

void pipeline_post(struct pipeline *p, struct event event)
{
    event.now_ns = event.now_ns ?: now_ns();
    g_array_append_val(p->events, event);
    if (p->events->len > 1) /* it answers an action, and must wait for the others of that step */
        return;
    for (unsigned i = 0; i < p->events->len; i++) {
        const GArray *actions =
            scheduler_step(&p->scheduler, &g_array_index(p->events, struct event, i));
        GARRAY_FOREACH (const struct action, action, actions)
            perform(p, action);
        p->actions_done += actions->len;
    }
    g_array_set_size(p->events, 0);
}

void pipeline_abandon(struct pipeline *p, const char *cause)
{
    pipeline_post(p, (struct event){ON_ABANDON, .cause = cause});
}

void pipeline_move_barrier(struct pipeline *p, uint64_t count)
{
    if (count <= p->scheduler.barrier)
        return;
    close_if_open(&p->barrier->orders);
    pipeline_post(p, (struct event){ON_BARRIER, .count = count});
    p->barrier = count != NO_END ? p->barrier : NULL;
}

void pipeline_dispatch(struct pipeline *p)
{
    if (p->is_broken)
        pipeline_abandon(p, NULL);
    jobs_feed(p);
    const struct source_status status = p->source->get_status(p->source);
    pipeline_post(p, (struct event){ON_DISPATCH, recent_ns(), .is_alone = status.is_alone,
                                    .is_drain_wanted = status.is_drain_wanted});
}

static void do_chores(struct pipeline *p, uint64_t now)
{
    const struct scheduler *s = &p->scheduler;
    p->next_chores_ns = now + CHORES_NS;
    pipeline_post(p, (struct event){ON_TICK, .now_ns = now});
    if (s->options->share_path != NULL) {
        struct share share = share_read(s->options->share_path);
        pipeline_post(p,
                      (struct event){ON_SHARE, .count = share.lanes, .bytes = share.memory_bytes});
    }
    if (!s->options->quiet && now - s->stats->start_ns > FIRST_PROGRESS_NS)
        progress_line_show(s->stats, p->source->get_status(p->source).has_program_ended);
}

void pipeline_wait(struct pipeline *p, uint64_t deadline_ns)
{
    uint64_t now = now_ns();
    if (now >= p->next_chores_ns)
        do_chores(p, now);
    const uint64_t next_survey_ns = survey_take_if_older(p, UINT64_MAX);
    deadline_ns = MIN(deadline_ns, next_survey_ns);
    const uint64_t actions_before = p->actions_done;
    pipeline_dispatch(p);
    if (p->actions_done != actions_before) /* the source may be waiting for just that */
        deadline_ns = 0;
    /* Beside the last slices, and not after them. */
    while (p->journals.count > 0 && p->source->get_status(p->source).has_program_ended)
        journal_pool_shrink(&p->journals);
    event_loop_wait(&p->loop, MAX(now, MIN(deadline_ns, p->next_chores_ns)) - now);
}

void pipeline_serve_lanes(struct pipeline *p)
{
    pipeline_wait(p, now_ns() + BRIEFLY_NS);
    children_gather_news();
}

void pipeline_serve(struct pipeline *p, bool may_wait)
{
    pipeline_wait(p, may_wait ? now_ns() + BRIEFLY_NS : 0);
    struct interval_source *source = p->source;
    int status;
    for (pid_t pid; p->loop.may_have_news && (pid = children_wait(-1, &status, WNOHANG)) > 0;) {
        if (source->take_status == NULL || !source->take_status(source, pid, status))
            lanes_on_exit(&p->lanes, pid);
    }
    p->loop.may_have_news = false;
}
