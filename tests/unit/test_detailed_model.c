/* Random traces, options, cores and cuts: the detailed model, behind its LRUs and its sieve, must
 * count as a plain simulator does that sees every access. SEED in the environment picks other
 * trials. */
#include "tests/support/testing.h"
#include "tests/unit/reference_machine.h"
#include "tools/cachesim/configs.h"
#include "tools/cachesim/model/cores.h"

#include <stdlib.h>
#include <sys/param.h>

#define PLUGIN(name) BUILD_DIRECTORY "/lib/superdbi/cachesim/" name ".so"

enum {
    TRIALS = 3000,
    TRACE_MAX = 1500,
    VALUES_MAX = 2,
    REPEATS_MAX = 3,
    TEXT_BYTES = 32,
};

static const char *const policies[POLICY_COUNT] = {"lru", PLUGIN("fifo"), PLUGIN("plru"),
                                                   PLUGIN("srrip")};
static const char *const prefetchers[] = {"none", PLUGIN("next-line")}, *const answers[] = {"no",
                                                                                            "yes"};
static const char *const inclusions[] = {"non-inclusive", "inclusive", "exclusive"};

struct simulator {
    struct configs configs;
    struct hierarchy hierarchy;
    uint64_t *rows[PLAIN_PLACES];

    /* They stand in for superdbi's LRUs, which test_lru checks: each set's tag, and TAG_DIRTY. */
    uint64_t newest[SIDES][REFERENCE_SETS_MAX];
};

static unsigned short seed[3] = {7, 8, 9};
static struct plain_step trace[TRACE_MAX];
static size_t trace_length, core_count, steps_taken, steps_logged, hits_logged;
static unsigned line_bytes;
static struct simulator *reducer;
static struct plain_counts seen;

static unsigned below(size_t limit)
{
    return (unsigned)((size_t)nrand48(seed) % limit);
}

/* plru needs a power of two of ways. */
static const char *make_geometry(enum part part, char text[TEXT_BYTES])
{
    const unsigned most = 1U << below(part == PART_LL ? 6 : 4),
                   sets = below(3) == 0 ? 1 + below(most) : most;
    const unsigned ways =
        part >= PART_L2 ? 1U << below(5) : (1 + below(4)) * (below(4) == 0 ? 4 : 1);
    snprintf(text, TEXT_BYTES, "%u,%u,%u", sets * ways * line_bytes, ways, line_bytes);
    return text;
}

static const char *choose_value(enum part part, char text[TEXT_BYTES])
{
    switch (part) {
    case PART_POLICY:
    case PART_L2_POLICY:
        return policies[below(2) * below(POLICY_COUNT)];
    case PART_PREFETCHER:
    case PART_L2_PREFETCHER:
        return prefetchers[below(4) == 0];
    case PART_INCLUSION:
        return inclusions[below(LENGTH(inclusions))];
    case PART_SOFTWARE_PREFETCH:
    case PART_NON_TEMPORAL:
        return answers[below(2)];
    default:
        return make_geometry(part, text);
    }
}

static void give(size_t option, size_t count, const char **items)
{
    *(sdbi_list *)config_options[option].variable = (sdbi_list){count, items};
}

static void choose_options(void)
{
    static char texts[PART_COUNT][VALUES_MAX][TEXT_BYTES];
    static const char *items[PART_COUNT][VALUES_MAX], *numbers[] = {"1", "2", "3", "4"},
                                                      *yes = "yes";
    const bool has_l2 = below(3) != 0;
    size_t repeats = 0;
    line_bytes = 16U << below(4);
    for (enum part part = 0; part < PART_COUNT; part++) {
        const bool is_of_l2 =
            part == PART_L2 || part == PART_L2_POLICY || part == PART_L2_PREFETCHER;
        const bool is_given = (part < PART_ITLB || part > PART_STLB) && (has_l2 || !is_of_l2);
        const bool is_repeated = is_given && repeats < REPEATS_MAX && below(10) == 0;
        repeats += is_repeated;
        for (size_t i = 0; i < VALUES_MAX; i++)
            items[part][i] = choose_value(part, texts[part][i]);
        give(part, (size_t)is_given + is_repeated, items[part]);
    }
    if (below(2) == 0)
        items[PART_L2][1] = "none";
    core_count = below(2) == 0 ? 1 : 1 + below(PLAIN_CORES_MAX);
    give(OPTION_CORES, core_count > 1 || below(4) == 0, &numbers[core_count - 1]);
    give(OPTION_WRITE_BACKS, 1, &yes);
}

/* Many accesses go back to a recent line, as a program's do. */
static void make_trace(void)
{
    const uint64_t spread = (uint64_t)line_bytes << below(10);
    const size_t turn = (size_t)1 << below(9), locality = 1 + below(8),
                 hints = (size_t)4 << below(6);
    unsigned core = 0;
    trace_length = 1 + below(TRACE_MAX);
    for (size_t i = 0; i < trace_length; i++) {
        struct plain_step step =
            i > 0 && below(locality) != 0
                ? trace[i - 1 - below(MIN(i, 12))]
                : (struct plain_step){.address = below(spread), .kind = below(KINDS)};
        step.address += below(4) == 0 ? below(24) : 0;
        if (step.kind != SDBI_CACHE_FETCH)
            step.kind = below(3) == 0 ? SDBI_CACHE_WRITE : SDBI_CACHE_READ;
        step.size = 1 + below(step.kind == SDBI_CACHE_FETCH || below(2)
                                  ? 8
                                  : MIN(line_bytes, ACCESS_MAX_BYTES));
        step.operation =
            step.kind == SDBI_CACHE_WRITE || (step.kind == SDBI_CACHE_READ && below(16) == 0)
                ? OP_WRITE
                : OP_READ;
        if (step.kind == SDBI_CACHE_WRITE && below(hints) < 2)
            step.operation = OP_NON_TEMPORAL_STORE;
        if (step.kind == SDBI_CACHE_READ && below(hints) == 0) {
            step.operation = OP_PREFETCH_NON_TEMPORAL + below(OP_HITS - OP_PREFETCH_NON_TEMPORAL);
            step.size = 1;
        }
        step.core = core = below(turn) == 0 ? below(core_count) : core;
        step.place = below(PLAIN_PLACES);
        trace[i] = step;
    }
}

/* The reduce reads the log in batches of its own. */
static void write_log(const void *bytes, size_t size)
{
    const struct log_entry *entries = bytes;
    const size_t count = size / sizeof *entries, cut = below(count + 1);
    for (size_t i = 0; i < count; i++) {
        steps_logged += entries[i].kind == LOG_STEP;
        hits_logged += entries[i].kind == LOG_STEP && entries[i].level == OP_HITS;
    }
    hierarchy_replay(&reducer->hierarchy, entries, cut);
    hierarchy_replay(&reducer->hierarchy, entries + cut, count - cut);
}

static void drop_log(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
}

static struct simulator *build(void)
{
    struct simulator *simulator = calloc(1, sizeof *simulator);
    struct hierarchy *h = &simulator->hierarchy;
    configs_build(&simulator->configs, h);
    h->rows = simulator->rows;
    for (size_t place = 0; place < PLAIN_PLACES; place++)
        h->rows[place] = calloc(hierarchy_columns(h), sizeof(uint64_t));
    for (size_t core = 0; core < core_count; core++)
        h->core_rows[core] = calloc(hierarchy_columns(h), sizeof(uint64_t));
    return simulator;
}

/* A machine is never freed, so only the bulk of this is. */
static void take_apart(struct simulator *simulator)
{
    for (size_t i = 0; i < simulator->hierarchy.level_count; i++)
        free(simulator->hierarchy.levels[i]);
    free(simulator->configs.detailed);
    free(simulator);
}

/* Returns whether the LRU tells of the step. */
static bool try_lru(struct simulator *simulator, const struct plain_step *step)
{
    const struct sieve *sieve = &simulator->configs.detailed->sieve;
    const enum side side = step->kind == SDBI_CACHE_FETCH ? SIDE_INSTRUCTIONS : SIDE_DATA;
    const bool bypasses = sieve->class_count != 0 || step->operation > OP_WRITE;
    bool tells = bypasses;
    for (uint64_t line = step->address / line_bytes;
         line <= (step->address + step->size - 1) / line_bytes; line++) {
        uint64_t *newest = &simulator->newest[side][line % sieve->sides[side].lines.sets];
        const uint64_t before = *newest;
        *newest = (line_of_tag(before) == line ? before : line + 1) |
                  (step->operation == OP_WRITE ? TAG_DIRTY : 0);
        tells |= *newest != before;
        *newest = bypasses ? 0 : *newest;
    }
    return tells;
}

static void feed(struct simulator *simulator, size_t first, size_t end)
{
    struct sieve *sieve = &simulator->configs.detailed->sieve;
    for (const struct plain_step *step = trace + first; step < trace + end; step++) {
        if (step->core != simulator->hierarchy.core) {
            sieve_end_turn(sieve);
            memset(simulator->newest, 0, sizeof simulator->newest);
            cores_switch(&simulator->hierarchy, step->core);
        }
        if (try_lru(simulator, step))
            sieve_take(sieve, step->operation,
                       &(struct record){step->address,
                                        record_what(step->place, step->kind, step->size), 1});
    }
}

static void start_slice(struct simulator *lane, void (*write)(const void *bytes, size_t size))
{
    lane->hierarchy.write_log = write;
    memset(lane->newest, 0, sizeof lane->newest);
    hierarchy_start_cold(&lane->hierarchy);
    sieve_clear(&lane->configs.detailed->sieve);
}

/* Some slices first make a run that fails halfway. */
static void run_in_slices(struct simulator *lane)
{
    const size_t longest = (size_t)2 << below(11);
    for (size_t first = 0, end; first < trace_length; first = end) {
        const size_t length = below(longest);
        end = MIN(trace_length, first + length);
        if (below(8) == 0) {
            start_slice(lane, drop_log);
            feed(lane, first, (first + end) / 2);
        }
        start_slice(lane, write_log);
        feed(lane, first, end);
        sieve_end_turn(&lane->configs.detailed->sieve);
        hierarchy_finish_log(&lane->hierarchy);
    }
    steps_taken += trace_length;
}

static unsigned find_choice(const char *choice, const char *const *list, size_t length)
{
    while (--length > 0 && list[length] != choice)
        continue;
    return (unsigned)length;
}

static void run_plainly(const struct config *config)
{
    const char *const *choices = config->choices;
    struct plain_options options = {
        core_count,
        .policies = {[TIER_L2] = find_choice(choices[PART_L2_POLICY], policies, POLICY_COUNT),
                     [TIER_LL] = find_choice(choices[PART_POLICY], policies, POLICY_COUNT)},
        .prefetches_next_line = {[TIER_L2] = choices[PART_L2_PREFETCHER] != NULL,
                                 [TIER_LL] = choices[PART_PREFETCHER] != NULL},
        .inclusion = find_choice(choices[PART_INCLUSION], inclusions, LENGTH(inclusions)),
        .has_software_prefetches = choices[PART_SOFTWARE_PREFETCH] == answers[true],
        .has_non_temporal_stores = choices[PART_NON_TEMPORAL] == answers[true]};
    memcpy(options.geometries, config->geometries, sizeof options.geometries);
    plain_start(&options);
    for (size_t i = 0; i < trace_length; i++)
        plain_run(trace[i]);
}

/* An event with no column must not have occurred. */
static void assert_same_row(const struct design *design, const uint64_t *row,
                            const struct plain_counts *expected)
{
    for (enum tier tier = 0; tier < TIERS; tier++) {
        const struct level *level = design->levels[tier];
        for (unsigned kind = 0; level != NULL && kind < KINDS; kind++)
            assert_int_equal(row[level_column(level, kind)], expected->misses[tier][kind]);
        const size_t column = level != NULL && tier != TIER_I1 ? level->coherence_column : 0;
        for (unsigned event = 0; event < COHERENCE_EVENTS; event++) {
            assert_int_equal(column != 0 ? row[column + event] : 0,
                             expected->coherence[tier][event]);
            seen.coherence[tier][event] += expected->coherence[tier][event];
        }
    }
    for (unsigned event = 0; event < TRAFFIC_EVENTS; event++) {
        assert_int_equal(design->columns[event] != 0 ? row[design->columns[event]] : 0,
                         expected->traffic[event]);
        seen.traffic[event] += expected->traffic[event];
    }
}

static void assert_same_counts(const struct simulator *simulator, size_t number)
{
    const struct design *design = simulator->configs.list[number].design;
    for (size_t place = 0; place < PLAIN_PLACES; place++)
        assert_same_row(design, simulator->rows[place], &plain.by_place[place]);
    for (size_t core = 0; core < core_count && core_count > 1; core++)
        assert_same_row(design, simulator->hierarchy.core_rows[core], &plain.by_core[core]);
    const struct plugged_cache *last = design->levels[TIER_LL]->plugged;
    assert_int_equal(last != NULL ? last->prefetches : 0, plain.last.prefetches);
}

static void test_slices_count_as_the_reference_does(void **state)
{
    (void)state;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        choose_options();
        make_trace();
        struct simulator *serial = build(), *lane = build();
        reducer = build();
        feed(serial, 0, trace_length);
        run_in_slices(lane);
        for (size_t number = 0; number < reducer->configs.count; number++) {
            run_plainly(&reducer->configs.list[number]);
            assert_same_counts(serial, number);
            assert_same_counts(reducer, number);
        }
        take_apart(serial);
        take_apart(lane);
        take_apart(reducer);
    }
    for (unsigned event = 0; event < TRAFFIC_EVENTS; event++)
        assert_true(seen.traffic[event] > TRIALS || event == WRITE_BACKS + TIER_I1);
    assert_true(seen.coherence[TIER_L2][COHERENCE_MISSES] > TRIALS);
    assert_true(hits_logged > TRIALS);
    assert_true(steps_logged < steps_taken - steps_taken / 10);
}

int main(void)
{
    const char *chosen = getenv("SEED");
    seed[2] = chosen != NULL ? (unsigned short)strtoul(chosen, NULL, 10) : seed[2];
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_slices_count_as_the_reference_does)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
