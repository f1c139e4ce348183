/* Random traces, geometries, cores and cuts: slices that start cold, and a reduce that replays
 * their logs, must count as a plain simulator does. SEED in the environment picks other trials. */
#include "tests/support/testing.h"
#include "tests/unit/reference_cores.h"
#include "tools/cachesim/model/cores.h"
#include "tools/cachesim/model/turns.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PLUGIN(name) BUILD_DIRECTORY "/lib/superdbi/cachesim/" name ".so"

enum {
    TRIALS = 5000,
    TRACE_MAX = 1500,
    PLACES = REFERENCE_PLACES,
    VALUES_MAX = 2,
    LANES = 2,
    LRUS_MAX = 4 * 8 + GRANULE_SIZES, /* for eight configurations */
    LINES_MAX = (64 << 8) / 16 + TRACE_MAX * 24 / 16,
    LRU_LINES_MAX = 8 * 20,
};

static const char *const policies[POLICY_COUNT] = {"lru", PLUGIN("fifo"), PLUGIN("plru"),
                                                   PLUGIN("srrip")};

/* It stands in for a cache of superdbi's LRUs, which test_lru checks. */
struct lru {
    uint64_t sets, tags[LRU_LINES_MAX];
    uint32_t ways, line_shift;
    unsigned size_limit;
    bool is_for_fetches, notes_writes;
    bool is_written[LINES_MAX]; /* since the line came in */
};

struct simulator {
    struct configs configs;
    struct hierarchy hierarchy;
    struct turns turns;
    struct lru lrus[LRUS_MAX];
    uint64_t *rows[PLACES];
};

static unsigned short seed[3] = {4, 5, 6};
static struct access trace[TRACE_MAX];
static size_t trace_length;
static uint64_t straddles, unsure_entries, entries_of_kind[LOG_WRITES + 1], coherence_events;
static size_t core_count, write_sets, write_ways;
static struct simulator lanes[LANES], reducer, serial, *running;

static unsigned below(size_t limit)
{
    return (unsigned)((size_t)nrand48(seed) % limit);
}

static const char *make_geometry(enum part part, char *text, size_t size)
{
    bool is_tlb = part >= PART_ITLB;
    unsigned sets = 1U << below(part == PART_LL ? 6 : 4), line = 16U << below(is_tlb ? 6 : 4);
    sets = below(3) == 0 ? 1 + below(sets) : sets;
    /* Multiples of four are searched by vector instructions. */
    unsigned ways = part == PART_LL ? 1U << below(6) : (1 + below(5)) * (below(4) == 0 ? 4 : 1);
    snprintf(text, size, "%u,%u,%u", sets * ways * (is_tlb ? 1 : line), ways, line);
    return text;
}

static void choose_cores(void)
{
    static const char *const numbers[] = {"1", "2", "3", "4", "5"};
    static const char *item;
    core_count = below(2) == 0 ? 1 : 2 + below(REFERENCE_CORES_MAX - 1);
    item = numbers[core_count - 1];
    *(sdbi_list *)config_options[OPTION_CORES].variable =
        (sdbi_list){core_count > 1 || below(4) == 0, &item};
    write_sets = 1U << below(4);
    write_ways = 1 + below(4);
}

static void choose_options(void)
{
    static char texts[PART_COUNT][VALUES_MAX][32];
    static const char *items[PART_COUNT][VALUES_MAX];
    bool has_tlbs = below(3) == 0, has_plugins = below(2) == 0;
    size_t repeats = 0;
    for (enum part part = 0; part <= PART_PREFETCHER; part++) {
        for (size_t i = 0; i < VALUES_MAX; i++) {
            if (part == PART_POLICY)
                items[part][i] = has_plugins && below(5) == 0
                                     ? PLUGIN("lru")
                                     : policies[has_plugins * below(POLICY_COUNT)];
            else if (part == PART_PREFETCHER ||
                     ((part == PART_L2 || part == PART_STLB) && below(2) == 0))
                items[part][i] = "none";
            else
                items[part][i] = make_geometry(part, texts[part][i], sizeof texts[part][i]);
        }
        bool is_repeated = repeats < 3 && below(6) == 0;
        repeats += is_repeated;
        bool is_given = has_tlbs || part < PART_ITLB || part > PART_STLB;
        *(sdbi_list *)config_options[part].variable =
            (sdbi_list){is_given ? 1U + is_repeated : 0, items[part]};
    }
    if (has_plugins && below(2) == 0)
        items[PART_PREFETCHER][0] = PLUGIN("next-line");
}

static void make_trace(void)
{
    uint64_t spread = (uint64_t)64 << below(9), address = 0;
    size_t turn = (size_t)1 << below(9);
    unsigned core = 0, write_share = 1 + below(8);
    trace_length = 1 + below(TRACE_MAX);
    for (size_t i = 0; i < trace_length; i++) {
        address = below(3) == 0 ? address + below(24) : below(spread);
        unsigned kind = below(KINDS);
        unsigned size = 1 + below(kind == SDBI_CACHE_FETCH || below(2) ? 15 : ACCESS_MAX_BYTES);
        core = below(turn) == 0 ? below(core_count) : core;
        kind = kind == SDBI_CACHE_WRITE && below(8) >= write_share ? SDBI_CACHE_READ : kind;
        bool writes = kind == SDBI_CACHE_WRITE || (kind == SDBI_CACHE_READ && below(16) == 0);
        trace[i] = (struct access){address, size, kind, below(PLACES), core, writes};
        straddles += address / 64 != (address + size - 1) / 64;
    }
}

/* The reduce reads the log in batches of its own. */
static void write_log(const void *bytes, size_t size)
{
    const struct log_entry *entries = bytes;
    const size_t count = size / sizeof *entries, cut = below(count + 1);
    for (size_t i = 0; i < count;
         i += 1 + (entries[i].kind == LOG_WRITES ? entries[i].record.pc : 0)) {
        unsure_entries += entries[i].may_miss;
        entries_of_kind[entries[i].kind]++;
    }
    hierarchy_replay(&reducer.hierarchy, entries, cut);
    hierarchy_replay(&reducer.hierarchy, entries + cut, count - cut);
}

static void drop_log(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
}

static size_t take_set(size_t cache, size_t set, uint64_t *lines)
{
    struct lru *lru = &running->lrus[cache];
    uint64_t *tags = &lru->tags[set * lru->ways];
    size_t count = 0;
    for (; count < lru->ways && tags[count] != 0; tags[count++] = 0)
        lines[count] = (tags[count] - 1) << lru->line_shift;
    return count;
}

static void clear_lrus(struct simulator *simulator)
{
    for (size_t i = 0; i < simulator->turns.cache_count; i++)
        memset(simulator->lrus[i].tags, 0, sizeof simulator->lrus[i].tags);
    turns_reset(&simulator->turns);
}

static void make_lrus(struct simulator *simulator)
{
    struct hierarchy *h = &simulator->hierarchy;
    struct lru *lrus = simulator->lrus;
    for (size_t i = 0; i < SIDES * h->tree_count; i++) {
        const struct tree *tree = &h->trees[i / SIDES];
        struct level *level = h->caches[h->cache_count++] = tree->first_levels[i % SIDES];
        lrus[i] = (struct lru){level->sets,      {0},
                               level->ways,      level->line_shift,
                               tree->size_limit, .is_for_fetches = i % SIDES == SIDE_INSTRUCTIONS};
    }
    for (size_t size = 0, count = h->cache_count; size < h->granule_size_count; size++) {
        const unsigned shift = h->coherent[size].granule_shift;
        size_t i = 0;
        while (i < count && (lrus[i].is_for_fetches || lrus[i].line_shift != shift ||
                             lrus[i].size_limit != 1U << shift))
            i++;
        if (i == count)
            lrus[count++] = (struct lru){
                write_sets, {0}, (uint32_t)write_ways, shift, .size_limit = 1U << shift};
        lrus[h->coherent[size].cache = i].notes_writes = true;
    }
}

static void take_apart(struct simulator *simulator)
{
    struct hierarchy *h = &simulator->hierarchy;
    for (size_t i = 0; i < h->level_count; i++) {
        free(h->levels[i]->tags);
        free(h->levels[i]->per_core.sets);
        free(h->levels[i]->per_core.holders);
        free(h->levels[i]);
    }
    for (size_t i = 0; i < simulator->turns.cache_count; i++) {
        free(simulator->turns.used[i].is_used);
        free(simulator->turns.used[i].numbers);
    }
    free(simulator->turns.lines);
    for (size_t core = 0; core < REFERENCE_CORES_MAX; core++)
        free(h->core_rows[core]);
    for (size_t place = 0; place < PLACES; place++)
        free(simulator->rows[place]);
    memset(simulator, 0, sizeof *simulator);
}

static void build(struct simulator *simulator)
{
    struct hierarchy *h = &simulator->hierarchy;
    take_apart(simulator);
    configs_build(&simulator->configs, h);
    make_lrus(simulator);
    h->rows = simulator->rows;
    for (size_t place = 0; place < PLACES; place++)
        h->rows[place] = calloc(hierarchy_columns(h), sizeof(uint64_t));
    for (size_t core = 0; core < REFERENCE_CORES_MAX; core++)
        h->core_rows[core] = calloc(hierarchy_columns(h), sizeof(uint64_t));
    simulator->turns.h = h;
    simulator->turns.take_set = take_set;
    turns_prepare(&simulator->turns, write_sets, write_ways);
}

static outcome touch(struct lru *lru, uint64_t line)
{
    return set_choose_toucher(lru->ways, VECTORS_NONE)(&lru->tags[line % lru->sets * lru->ways],
                                                       lru->ways, line + 1);
}

/* Returns whether there is anything to tell. */
static bool try_lru(size_t cache, const struct access *access, sdbi_miss *miss)
{
    struct lru *lru = &running->lrus[cache];
    const unsigned size = MIN(access->size, lru->size_limit);
    const uint64_t first = access->address >> lru->line_shift,
                   last = (access->address + size - 1) >> lru->line_shift;
    outcome found = FOUND;
    unsigned written = 0;
    for (uint64_t line = first; line <= last; line++) {
        const outcome own = touch(lru, line);
        const bool was_written = lru->is_written[line] && own == FOUND;
        lru->is_written[line] = was_written || (access->writes && lru->notes_writes);
        found |= own << (line - first);
        written |= (unsigned)(lru->is_written[line] && !was_written) << (line - first);
    }
    *miss = (sdbi_miss){access->address,
                        (uint64_t)(access - trace),
                        record_what(access->place, access->kind, size),
                        (uint16_t)cache,
                        (uint8_t)lines_with(found, ABSENT),
                        lines_with(found, NOT_KNOWN) % 4,
                        written % 4};
    return found != FOUND || written != 0;
}

static void feed_turn(const struct access *first, const struct access *end)
{
    static sdbi_miss misses[TRACE_MAX * LRUS_MAX];
    struct hierarchy *h = &running->hierarchy;
    size_t count = 0;
    for (const struct access *access = first; access < end; access++) {
        for (size_t cache = 0; cache < running->turns.cache_count; cache++) {
            if (running->lrus[cache].is_for_fetches == (access->kind == SDBI_CACHE_FETCH))
                count += try_lru(cache, access, &misses[count]);
        }
    }
    if (has_several_cores(h))
        turns_run(&running->turns, misses, count);
    else
        hierarchy_run(h, misses, count);
}

/* Leaves the last turn open. */
static void feed(struct simulator *simulator, size_t first, size_t end)
{
    running = simulator;
    for (size_t next = first; first < end; first = next) {
        while (next < end && trace[next].core == trace[first].core)
            next++;
        if (trace[first].core != simulator->hierarchy.core) {
            turns_end(&simulator->turns);
            cores_switch(&simulator->hierarchy, trace[first].core);
        }
        feed_turn(trace + first, trace + next);
    }
}

static void start_slice(struct simulator *lane, void (*write)(const void *bytes, size_t size))
{
    struct hierarchy *h = &lane->hierarchy;
    for (size_t place = 0; place < PLACES; place++)
        memset(h->rows[place], 0, hierarchy_columns(h) * sizeof(uint64_t));
    for (size_t core = 0; core < core_count; core++)
        memset(h->core_rows[core], 0, hierarchy_columns(h) * sizeof(uint64_t));
    h->write_log = write;
    clear_lrus(lane);
    hierarchy_start_cold(h);
}

static void add_row(uint64_t *sums, const uint64_t *row)
{
    for (size_t column = FIRST_MISS_COLUMN; column < hierarchy_columns(&reducer.hierarchy);
         column++)
        sums[column] += row[column];
}

/* Some slices first make a run that fails halfway, and whose counts are dropped. */
static void run_slice(struct simulator *lane, size_t first, size_t end)
{
    struct hierarchy *h = &lane->hierarchy;
    if (below(8) == 0) {
        start_slice(lane, drop_log);
        feed(lane, first, (first + end) / 2);
    }
    start_slice(lane, write_log);
    feed(lane, first, end);
    if (has_several_cores(h))
        turns_end(&lane->turns);
    for (size_t i = 0; !has_several_cores(h) && i < h->cache_count; i++)
        memcpy(h->caches[i]->tags, lane->lrus[i].tags,
               h->caches[i]->sets * h->caches[i]->ways * sizeof(uint64_t));
    hierarchy_finish_log(h);
    for (size_t place = 0; place < PLACES; place++)
        add_row(reducer.rows[place], h->rows[place]);
    for (size_t core = 0; core < core_count; core++)
        add_row(reducer.hierarchy.core_rows[core], h->core_rows[core]);
}

static void run_in_slices(void)
{
    size_t longest = (size_t)2 << below(10);
    for (size_t first = 0, end; first < trace_length; first = end) {
        size_t length = below(longest);
        end = MIN(trace_length, first + length);
        run_slice(&lanes[below(LANES)], first, end);
    }
}

static void run_reference(struct reference *reference, const struct config *config)
{
    enum reference_policy policy = POLICY_COUNT - 1;
    while (policy > POLICY_LRU && config->choices[PART_POLICY] != policies[policy])
        policy--;
    reference_start(reference, config, core_count, policy);
    for (size_t i = 0; i < trace_length; i++)
        reference_run(reference, &trace[i]);
}

static void assert_same_row(struct level *const *levels, const uint64_t *row,
                            const struct reference_counts *expected)
{
    for (enum part part = 0; part < GEOMETRY_COUNT; part++) {
        for (unsigned kind = 0; levels[part] != NULL && kind < KINDS; kind++)
            assert_int_equal(row[level_column(levels[part], kind)], expected->misses[part][kind]);
    }
    for (enum part part = PART_D1; part <= PART_L2; part++) {
        const size_t column = levels[part] != NULL ? levels[part]->coherence_column : 0;
        for (unsigned event = 0; event < COHERENCE_EVENTS; event++)
            assert_int_equal(column != 0 ? row[column + event] : 0,
                             expected->coherence[part][event]);
    }
    coherence_events += expected->coherence[PART_L2][COHERENCE_MISSES];
}

static void assert_same_counts(const struct simulator *simulator, size_t number,
                               const struct reference *reference)
{
    struct level *const *levels = simulator->configs.list[number].levels;
    for (size_t place = 0; place < PLACES; place++)
        assert_same_row(levels, simulator->rows[place], &reference->by_place[place]);
    for (size_t core = 0; core < core_count && core_count > 1; core++)
        assert_same_row(levels, simulator->hierarchy.core_rows[core], &reference->by_core[core]);
    if (levels[PART_LL]->plugged != NULL)
        assert_int_equal(levels[PART_LL]->plugged->prefetches,
                         reference->cores->caches[PART_LL].prefetches);
}

static void test_slices_count_as_the_reference_does(void **state)
{
    (void)state;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        choose_options();
        choose_cores();
        make_trace();
        build(&reducer);
        build(&serial);
        for (size_t i = 0; i < LANES; i++)
            build(&lanes[i]);
        feed(&serial, 0, trace_length);
        run_in_slices();
        for (size_t number = 0; number < reducer.configs.count; number++) {
            static struct reference reference;
            run_reference(&reference, &reducer.configs.list[number]);
            assert_same_counts(&serial, number, &reference);
            assert_same_counts(&reducer, number, &reference);
        }
    }
    assert_true(straddles > TRIALS);
    assert_true(unsure_entries > TRIALS);
    assert_true(coherence_events > TRIALS);
    for (enum log_kind kind = LOG_CORE; kind <= LOG_WRITES; kind++)
        assert_true(entries_of_kind[kind] > TRIALS);
}

int main(void)
{
    const char *chosen = getenv("SEED");
    seed[2] = chosen != NULL ? (unsigned short)strtoul(chosen, NULL, 10) : seed[2];
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_slices_count_as_the_reference_does)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
