/* The simulation's main loop, its sink and its user, and the checks at the end of a run. */
#include "tests/unit/simulation/world.h"

#include "master/schedule/policies/policies.h"
#include "tools/base/invariant.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define TICK_NS (250 * MILLISECOND_NS)

/* Longer than forks are tried for, and than the watchdog takes. */
#define FOR_EVER_NS (100 * SECOND_NS)

static const struct world *current;

void world_fail(const struct world *w, const char *rule)
{
    fail_msg("%s; SEED=%u LOG=1 shows how", rule, w->seed);
    abort();
}

static void on_broken_invariant(const char *text)
{
    world_fail(current, text);
}

static void deliver(struct world *w, const struct interval *interval)
{
    struct interval_data *data = interval->data;
    REQUIRE(w, data->deliveries++ == 0, "an interval is delivered twice");
    REQUIRE(w, data->is_sealed && !data->process->is_closed,
            "an interval is delivered too early, or too late");
    REQUIRE(w,
            !interval->has_result || data->has_good_result ||
                strcmp(stats_quality(&w->stats), "exact") != 0,
            "the result of a bad run is delivered");
    const struct slice_entry *entry = stats_slice(&w->stats, interval->entry);
    data->is_analysed =
        w->scenario.rules.sink.snapshots ? entry->omission == OMITTED_NOT : interval->has_result;
    data->is_analysed |= interval->entry < w->scenario.rules.first_slice;
    w->counts->skipped += entry->omission == OMITTED_BY_WINDOWS;
    w->counts->lost_slices += entry->lost;
    if (!w->scenario.rules.sink.in_order)
        return;
    REQUIRE(w, w->in_sink == NULL && interval->index == data->process->taken,
            "a sink that wants order is given intervals out of order");
    w->in_sink = data;
}

static void release(struct world *w, struct interval *interval)
{
    struct interval_data *data = interval->data;
    for (size_t i = 0; i < w->lane_count; i++)
        REQUIRE(w, w->lanes[i].data != data, "an interval is freed while it runs");
    REQUIRE(w, data->is_sealed && (w->in_sink != data || w->scheduler.is_abandoned),
            "an interval is freed while it is in use");
    g_clear_pointer(&data->interval, g_free);
}

static void perform(struct world *w, const struct action *action)
{
    if (action->lane != NULL) {
        fake_lane_perform(w, action);
    } else if (action->type == DO_DELIVER) {
        deliver(w, action->interval);
    } else if (action->type == DO_RELEASE) {
        release(w, action->interval);
    } else if (action->type == DO_CLOSE) {
        struct process *p = &w->processes[action->timeline->process];
        REQUIRE(w, p->has_ended && !p->is_closed, "a process is closed too early, or twice");
        p->is_closed = true;
    }
}

/* In the same order as pipeline_post. */
void world_post(struct world *w, struct event event)
{
    event.now_ns = w->now_ns;
    g_array_append_val(w->events, event);
    if (w->events->len > 1)
        return;
    for (unsigned i = 0; i < w->events->len; i++) {
        const GArray *actions =
            scheduler_step(&w->scheduler, &g_array_index(w->events, struct event, i));
        GARRAY_FOREACH (const struct action, action, actions)
            perform(w, action);
    }
    g_array_set_size(w->events, 0);
}

/* The merge reduces a process's results in order, as far as it has them. */
static bool sink_step(struct world *w, struct process *p)
{
    if (p->taken == p->opened || p->intervals[p->taken].deliveries == 0)
        return false;
    w->in_sink = NULL;
    world_post(w, (struct event){ON_TAKEN, .process = p->timeline.process, .count = ++p->taken});
    return true;
}

/* gdb moves on only to intervals that are sealed, and leaves at the end. */
static bool debugger_step(struct world *w)
{
    const struct process *first = w->processes;
    if (w->barrier == NO_END)
        return false;
    if (first->has_ended || happens(w, 2))
        w->barrier = NO_END;
    else if (w->barrier < first->opened && first->intervals[w->barrier].is_sealed)
        w->barrier++;
    else
        return false;
    world_post(w, (struct event){ON_BARRIER, .count = w->barrier});
    return true;
}

/* Mostly too little for a further lane or interval. */
static void survey(struct world *w)
{
    struct amounts room = {{BOUNDLESS, BOUNDLESS, BOUNDLESS}};
    room.bytes[roll(w, GAUGES)] = roll(w, 200) * MIB;
    world_post(w, (struct event){ON_SURVEY, .room = room, .bytes = roll(w, 40) * MIB});
}

static void meddle(struct world *w)
{
    if (w->scenario.is_surveyed && happens(w, 3))
        survey(w);
    if (w->scenario.is_shared && roll(w, 200) == 0) {
        w->memory_allowed += MIB;
        world_post(
            w, (struct event){ON_SHARE, .count = ++w->lanes_allowed, .bytes = w->memory_allowed});
    }
    if (w->scenario.is_interrupted && roll(w, 200) == 0) {
        w->is_hurried = true;
        world_post(w,
                   (struct event){ON_HURRY, .cause = "INT", .has_program_ended = happens(w, 50)});
    }
}

/* One party that can takes a step. Returns false if none can. */
static bool take_step(struct world *w)
{
    size_t processes = w->process_count, parties = 2 * processes + w->lane_count + 1;
    size_t first = roll(w, parties);
    for (size_t i = 0; i < parties; i++) {
        size_t party = (first + i) % parties;
        if (party < processes       ? program_step(w, &w->processes[party])
            : party < 2 * processes ? sink_step(w, &w->processes[party - processes])
            : party + 1 < parties   ? fake_lane_step(w, &w->lanes[party - 2 * processes])
                                    : debugger_step(w))
            return true;
    }
    return false;
}

static void run_until(struct world *w, bool (*is_over)(const struct world *w))
{
    uint64_t last_step_ns = w->now_ns, next_tick_ns = 0;
    while (!is_over(w)) {
        bool has_stepped = take_step(w);
        w->now_ns += has_stepped ? roll(w, 2 * MILLISECOND_NS) : TICK_NS;
        last_step_ns = has_stepped ? w->now_ns : last_step_ns;
        REQUIRE(w, w->now_ns - last_step_ns < FOR_EVER_NS && w->now_ns < 50 * FOR_EVER_NS,
                "the run waits for ever");
        meddle(w);
        if (w->now_ns >= next_tick_ns) {
            next_tick_ns = w->now_ns + TICK_NS;
            world_post(w, (struct event){.type = ON_TICK});
        }
        if (!has_stepped || happens(w, 60))
            world_post(w, (struct event){ON_DISPATCH, .is_alone = program_is_alone(w)});
    }
}

static bool are_all_forgotten(const struct world *w)
{
    return w->scheduler.timelines == NULL;
}

static bool has_reported(const struct world *w)
{
    return w->scheduler.last_report == LAST_REPORT_NONE;
}

static void check_end(struct world *w)
{
    bool is_whole = stats_is_whole(&w->stats),
         is_exact = strcmp(stats_quality(&w->stats), "exact") == 0;
    bool is_abandoned = w->scheduler.is_abandoned;
    REQUIRE(w, is_whole || !w->scenario.fails_once,
            "a slice is lost, though a second run would have done");
    REQUIRE(w, !is_whole || !is_abandoned, "a run is abandoned in silence");
    REQUIRE(w, is_abandoned || w->last_reports == (w->scenario.tool == TOOL_COMMITTING),
            "the last report is missing");
    for (const struct process *p = w->processes; p < w->processes + w->process_count; p++) {
        REQUIRE(w, p->is_closed || is_abandoned, "a process gets no report");
        for (const struct interval_data *data = p->intervals; data < p->intervals + p->opened;
             data++) {
            REQUIRE(w, data->interval == NULL, "an interval is never freed");
            REQUIRE(w, data->deliveries == !w->scenario.is_serial || is_abandoned,
                    "an interval is never delivered");
            REQUIRE(w, data->is_analysed || !program_must_show(w, data) || !is_exact,
                    "a result is called exact, and lacks a slice");
        }
    }
    w->counts->exact_runs += is_exact;
    w->counts->abandoned_runs += is_abandoned;
}

void world_run(uint32_t seed, struct world_counts *counts)
{
    g_autofree struct world *w = g_new0(struct world, 1);
    g_autoptr(GRand) random = w->random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) events = w->events = g_array_new(FALSE, FALSE, sizeof(struct event));
    w->seed = seed;
    w->counts = counts;
    current = w;
    invariant_set_handler(on_broken_invariant);
    scenario_choose(w);
    stats_init(&w->stats, 0);
    scheduler_init(&w->scheduler, &w->options, w->windows, &w->stats);

    world_post(w, (struct event){.type = ON_PREPARE});
    fake_lane_step(w, w->lanes);
    w->scenario.rules.policy = policies_choose(&w->scheduler, w->scenario.is_serial);
    world_post(w, (struct event){ON_BEGIN, .rules = &w->scenario.rules});
    w->barrier = w->scenario.is_debugged ? 0 : NO_END;
    world_post(w, (struct event){ON_BARRIER, .count = w->barrier});
    program_start(w);
    run_until(w, are_all_forgotten);
    w->has_run_ended = true;
    world_post(w, (struct event){.type = ON_RUN_END});
    run_until(w, has_reported);
    check_end(w);
    g_free(w->windows);
    current = NULL;
}
