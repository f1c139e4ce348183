/* Turns a seed into a tool, options, windows and a degree of bad luck. */
#include "tests/unit/simulation/world.h"

enum {
    REGIONS = 3,
};

static void choose_windows(struct world *w)
{
    struct windows *windows = w->windows =
        g_malloc0(sizeof *windows + REGIONS * sizeof *windows->regions);
    windows->region_count = 1;
    windows->regions[0].end = NO_END;
    switch (w->scenario.is_debugged ? 0 : roll(w, 7)) {
    case 1: /* -skip, and perhaps -length */
        windows->regions[0].start = roll(w, 6000);
        windows->regions[0].end =
            happens(w, 50) ? windows->regions[0].start + 1 + roll(w, 5000) : NO_END;
        break;
    case 2: /* -regions */
        windows->is_from_file = true;
        windows->process = roll(w, 2);
        windows->region_count = REGIONS;
        for (uint64_t i = 0, at = 0; i < REGIONS; i++) {
            windows->regions[i].start = at += roll(w, 3000);
            windows->regions[i].end = at += 1 + roll(w, 1500);
        }
        break;
    case 3: /* -start, -stop or both */
        windows->symbols[MARK_START][0] = happens(w, 70) ? 'f' : '\0';
        windows->symbols[MARK_STOP][0] = happens(w, 70) ? 'g' : '\0';
        break;
    case 4:
        windows->needs.positions = true;
        break;
    default:
        break;
    }
}

static void choose_sink(struct world *w)
{
    struct scenario *scenario = &w->scenario;
    uint64_t kind = scenario->tool == TOOL_PLAIN && !scenario->is_serial && !scenario->is_debugged
                        ? roll(w, 6)
                        : 0;
    bool makes_part = kind == 1, records = kind == 2;
    scenario->rules.sink = (struct sink_needs){makes_part || records, records};
    scenario->rules.first_slice = makes_part ? roll(w, 8) : 0;
    scenario->is_replay = makes_part || (!records && happens(w, 15));
    scenario->rules.tells_forks_late = scenario->is_replay;
    scenario->rules.follows_calls = !records && !w->windows->is_from_file && happens(w, 35);
    w->windows->needs.positions |= makes_part && scenario->rules.follows_calls;
    w->windows->is_sample = kind == 3 && !w->windows->is_from_file;
    w->options.sample_ppm = w->windows->is_sample ? MILLION / 2 : 0;
}

void scenario_choose(struct world *w)
{
    struct scenario *scenario = &w->scenario;
    scenario->tool = happens(w, 60) ? TOOL_PLAIN : happens(w, 50) ? TOOL_FORKING : TOOL_COMMITTING;
    scenario->is_serial = scenario->tool == TOOL_FORKING || happens(w, 20);
    scenario->is_debugged = happens(w, 8);
    scenario->is_shared = happens(w, 10);
    scenario->is_surveyed = happens(w, 25);
    scenario->rules.most_holders = 1 + roll(w, PROCESSES_MAX);
    scenario->failure_chance = happens(w, 35) ? 0 : 1 + (unsigned)roll(w, 25);
    scenario->fails_once = happens(w, 60);
    scenario->is_interrupted = !scenario->fails_once && happens(w, 10);
    if (happens(w, 20)) {
        scenario->forks_fail_from = (1 + roll(w, 300)) * MILLISECOND_NS;
        bool is_for_good = !scenario->fails_once && happens(w, 30);
        scenario->forks_fail_until =
            is_for_good ? UINT64_MAX : scenario->forks_fail_from + roll(w, 2000) * MILLISECOND_NS;
    }
    w->options = (struct options){.lanes = 1 + roll(w, 6),
                                  .cores = 1 + roll(w, 8),
                                  .memory_bytes = happens(w, 40) ? 2 * MIB : GIB,
                                  .tool_has_main = scenario->tool != TOOL_PLAIN,
                                  .follows_execv = happens(w, 50),
                                  .debug.is_wanted = scenario->is_debugged};
    w->lanes_allowed = w->options.lanes;
    w->memory_allowed = w->options.memory_bytes;
    choose_windows(w);
    choose_sink(w);
}
