/* The source: processes that run, fork, wait for their children, execute programs and end. */
#include "tests/unit/simulation/world.h"

enum {
    FIRST_PID = 100,
    INTERVALS_WHEN_HURRIED = 8,
};

static void start_process(struct world *w, struct process *parent, uint64_t inheritance)
{
    struct process *p = &w->processes[w->process_count];
    *p = (struct process){
        .timeline = {FIRST_PID + (pid_t)w->process_count, .awaited_inheritance = inheritance},
        .parent = parent,
        .length = 1 + roll(w, parent == NULL ? INTERVALS_MAX : INTERVALS_MAX / 4),
        .position = windows_first_position(w->windows, w->process_count),
        .has_tool = true};
    w->process_count++;
    if (parent != NULL) {
        parent->newest_child = p;
        p->fork_index = parent->opened;
        p->call = parent->call;
        p->has_tool = parent->has_tool || w->windows->is_from_file;
    }
    if (parent != NULL && !w->windows->is_from_file)
        p->position =
            (struct position){.is_open = parent->position.is_open,
                              .shows_no_more = windows_are_over(w->windows, parent->position)};
    world_post(w, (struct event){ON_PROCESS_START, .timeline = &p->timeline});
}

void program_start(struct world *w)
{
    start_process(w, NULL, 0);
}

bool program_is_alone(const struct world *w)
{
    size_t count = 0;
    for (size_t i = 0; i < w->process_count; i++)
        count += !w->processes[i].is_forgotten;
    return count == 1 && !w->scenario.is_replay;
}

bool program_must_show(const struct world *w, const struct interval_data *data)
{
    return data->has_tool && !windows_are_over(w->windows, data->start) &&
           windows_touch(w->windows, data->start, &data->tally);
}

static struct tally make_tally(struct world *w)
{
    struct tally tally = {.instructions = 1 + roll(w, 1000)};
    enum mark mark = (enum mark)roll(w, MARKS);
    tally.before_marks = tally.instructions;
    if (windows_have_mark(w->windows, mark) && happens(w, 25)) {
        tally.has_passed[mark] = true;
        tally.ends_open = mark == MARK_START;
        tally.before_marks = roll(w, tally.instructions);
        tally.open_after = tally.ends_open ? tally.instructions - tally.before_marks : 0;
    }
    return tally;
}

/* A tool with a main function may leave of itself, and a child loses it at an execve. */
static void choose_tools_fate(struct world *w, struct process *p, struct interval_data *data,
                              bool starts_image)
{
    bool forks = w->scenario.tool == TOOL_FORKING;
    bool has_clone = p->parent != NULL && !w->windows->is_from_file;
    p->has_tool &= !(forks && starts_image && has_clone && !w->options.follows_execv);
    data->has_tool = p->has_tool;
    if (forks && happens(w, 2))
        data->request = happens(w, 50) ? TOOL_REQUEST_DETACH : TOOL_REQUEST_EXIT;
    p->has_tool &= data->request == TOOL_REQUEST_NONE;
}

static struct amounts weigh_fork(struct world *w)
{
    const uint64_t bytes = w->scenario.is_surveyed ? roll(w, 200) * MIB : 0;
    return (struct amounts){{bytes / 8, bytes, bytes}};
}

static void open_interval(struct world *w, struct process *p)
{
    struct interval_data *data = &p->intervals[p->opened];
    bool starts_image = p->opened > 0 && data[-1].ends_at_exec;
    *data = (struct interval_data){p,
                                   g_new(struct interval, 1),
                                   p->position,
                                   make_tally(w),
                                   p->call,
                                   .held_bytes = roll(w, 300 * KIB),
                                   .slice_bytes = roll(w, 300 * KIB)};
    if (w->scenario.rules.follows_calls && (p->call == 0 || happens(w, 40)))
        p->call = 1 + roll(w, 1000);
    data->call_at_end = p->call;
    if (!w->scenario.is_replay && happens(w, 50))
        data->awaited = g_steal_pointer(&p->newest_child);
    choose_tools_fate(w, p, data, starts_image);
    p->position = windows_advance(p->position, &data->tally);
    p->opened++;
    p->is_parked = !w->scenario.is_replay;
    *data->interval = (struct interval){data, &p->timeline, true, .starts_image = starts_image,
                                        .first_fork = weigh_fork(w)};
    world_post(w, (struct event){ON_OPEN, .interval = data->interval});
}

static void seal_interval(struct world *w, struct process *p, struct interval_data *data)
{
    if (w->process_count < PROCESSES_MAX && p->opened < p->length && happens(w, 8)) {
        w->counts->forks++;
        world_post(w, (struct event){ON_FORK, .timeline = &p->timeline, .is_analysed = true});
        start_process(w, p, p->timeline.last_fork);
    } else if (happens(w, 8)) {
        w->counts->execs++;
        data->ends_at_exec = true;
    }
    bool is_stored = w->scenario.is_replay && !w->scenario.rules.follows_calls && happens(w, 50);
    struct interval_end end = {.kind = END_AT_SIGNATURE,
                               .reason = data->ends_at_exec ? REASON_EXEC : REASON_TIMER,
                               .native_ns = (1 + roll(w, 20)) * MILLISECOND_NS,
                               .fork = weigh_fork(w),
                               .held_bytes = data->held_bytes,
                               .slice_bytes = data->slice_bytes,
                               .stored_tally = is_stored ? &data->tally : NULL};
    data->is_sealed = true;
    world_post(w, (struct event){ON_SEAL, .interval = data->interval, .end = &end});
}

/* Only for want of lanes may it wait beyond the limits. */
static bool is_put_off(const struct world *w, const struct interval *interval)
{
    size_t held = 0;
    for (const struct lane_slot *lane = w->scheduler.lanes; lane != NULL; lane = lane->next) {
        if (lane->owner == interval->timeline)
            return false;
        held += lane->owner != NULL;
    }
    return held >= w->scenario.rules.most_holders;
}

/* Whenever the master is admitted, what is in flight must be within the limits. */
static bool is_admitted(struct world *w)
{
    uint64_t held_bytes = 0, in_flight = 0;
    for (const struct process *p = w->processes; p < w->processes + w->process_count; p++) {
        for (uint64_t i = 0; i < p->opened; i++) {
            const struct interval_data *data = &p->intervals[i];
            bool is_held =
                data->is_sealed && data->interval != NULL && !is_put_off(w, data->interval);
            held_bytes += is_held ? data->held_bytes : 0;
            held_bytes +=
                is_held && data->interval->state == INTERVAL_RUNNING ? data->slice_bytes : 0;
            in_flight += is_held && !(p == w->processes && i >= w->barrier);
        }
    }
    if (!scheduler_admits_master(&w->scheduler)) {
        w->counts->waits_for_memory += held_bytes > w->memory_allowed / 2;
        return false;
    }
    REQUIRE(w,
            held_bytes <= w->memory_allowed ||
                (w->is_hurried && in_flight <= INTERVALS_WHEN_HURRIED),
            "the master runs on past -spmem");
    REQUIRE(w,
            in_flight <= 4 * (w->lanes_allowed + 1) + (w->is_hurried ? INTERVALS_WHEN_HURRIED : 0),
            "the master runs too far ahead");
    return true;
}

static bool end_process(struct world *w, struct process *p)
{
    if (!p->has_ended) {
        p->has_ended = true;
        world_post(w, (struct event){ON_PROCESS_END, .timeline = &p->timeline});
        return true;
    }
    if (p->is_forgotten || !scheduler_is_done_with(&w->scheduler, &p->timeline))
        return false;
    p->is_forgotten = true;
    world_post(w, (struct event){ON_FORGET, .timeline = &p->timeline});
    return true;
}

/* The live master waits once it has opened an interval. A recording waits before, and seals the
 * interval at once; and it gives one process after the other. */
bool program_step(struct world *w, struct process *p)
{
    struct interval_data *last = p->opened > 0 ? &p->intervals[p->opened - 1] : NULL;
    if (last != NULL && !last->is_sealed) {
        p->is_parked = p->is_parked && !is_admitted(w);
        if (p->is_parked || (last->awaited != NULL && !last->awaited->has_ended))
            return false;
        seal_interval(w, p, last);
        return true;
    }
    if (p->opened == p->length)
        return end_process(w, p);
    if (w->scenario.is_replay && ((p > w->processes && !p[-1].has_ended) || !is_admitted(w)))
        return false;
    open_interval(w, p);
    if (w->scenario.is_replay)
        seal_interval(w, p, &p->intervals[p->opened - 1]);
    return true;
}
