/* Random traces, geometries and cuts: slices that start cold, and a reduce that replays their
 * logs, must count as a plain simulator does. SEED in the environment picks other trials. */
#include "tests/support/testing.h"
#include "tests/unit/reference_cache.h"
#include "tools/cachesim/configs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PLUGIN(name) BUILD_DIRECTORY "/lib/superdbi/cachesim/" name ".so"

enum {
    TRIALS = 3000,
    TRACE_MAX = 1500,
    PLACES = 3,
    VALUES_MAX = 2,
    LANES = 2,
};

static const char *const policies[POLICY_COUNT] = {"lru", PLUGIN("fifo"), PLUGIN("plru"),
                                                   PLUGIN("srrip")};

struct access {
    uint64_t address;
    unsigned size, kind, place;
    bool follows_on; /* a fetch from the last byte of the fetch just before it */
};

struct simulator {
    struct configs configs;
    struct hierarchy hierarchy;
    uint64_t *rows[PLACES];
};

static unsigned short seed[3] = {4, 5, 6};
static struct access trace[TRACE_MAX];
static size_t trace_length;
static uint64_t straddles, unsure_entries;
static struct simulator lanes[LANES], reducer, serial;

static unsigned below(size_t limit)
{
    return (unsigned)((size_t)nrand48(seed) % limit);
}

static const char *make_geometry(enum part part, char *text, size_t size)
{
    bool is_tlb = part >= PART_ITLB;
    unsigned sets = 1U << below(part == PART_LL ? 6 : 4), line = 16U << below(is_tlb ? 6 : 4);
    /* Multiples of four are searched by vector instructions. */
    unsigned ways = part == PART_LL ? 1U << below(6) : (1 + below(5)) * (below(4) == 0 ? 4 : 1);
    snprintf(text, size, "%u,%u,%u", sets * ways * (is_tlb ? 1 : line), ways, line);
    return text;
}

static void choose_options(void)
{
    static char texts[PART_COUNT][VALUES_MAX][32];
    static const char *items[PART_COUNT][VALUES_MAX];
    bool has_tlbs = below(3) == 0, has_plugins = below(2) == 0;
    size_t repeats = 0;
    for (enum part part = 0; part < PART_COUNT; part++) {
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
    /* A bundled plug-in is found by its name only from cachesim.so. */
    if (has_plugins && below(2) == 0) {
        items[PART_PREFETCHER][0] = PLUGIN("next-line");
        for (size_t i = 0; i < VALUES_MAX; i++)
            items[PART_POLICY][i] =
                items[PART_POLICY][i] == policies[0] ? PLUGIN("lru") : items[PART_POLICY][i];
    }
}

static void make_trace(void)
{
    uint64_t spread = (uint64_t)64 << below(9), address = 0;
    trace_length = 1 + below(TRACE_MAX);
    for (size_t i = 0; i < trace_length; i++) {
        address = below(3) == 0 ? address + below(24) : below(spread);
        unsigned kind = below(KINDS);
        unsigned size = 1 + below(kind == SDBI_CACHE_FETCH || below(2) ? 15 : ACCESS_MAX_BYTES);
        bool follows_on =
            i > 0 && kind == SDBI_CACHE_FETCH && trace[i - 1].kind == kind && below(2);
        if (follows_on)
            address = trace[i - 1].address + trace[i - 1].size - 1;
        trace[i] = (struct access){address, size, kind, below(PLACES), follows_on};
        straddles += address / 64 != (address + size - 1) / 64;
    }
}

static void write_log(const void *bytes, size_t size)
{
    const struct log_entry *entries = bytes;
    for (size_t i = 0; i < size / sizeof *entries; i++)
        unsure_entries += entries[i].may_miss;
    hierarchy_replay(&reducer.hierarchy, entries, size / sizeof *entries);
}

static void drop_log(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
}

static void build(struct simulator *simulator)
{
    struct hierarchy *h = &simulator->hierarchy;
    for (size_t i = 0; i < h->level_count; i++) {
        free(h->levels[i]->tags);
        free(h->levels[i]);
    }
    for (size_t i = 0; i < h->tree_count; i++)
        free(h->trees[i].front);
    h->level_count = h->tree_count = 0;
    simulator->configs.has_plugins = false;
    configs_build(&simulator->configs, h);
    h->rows = simulator->rows;
    for (size_t place = 0; place < PLACES; place++) {
        free(h->rows[place]);
        h->rows[place] = calloc(hierarchy_columns(h), sizeof(uint64_t));
    }
}

static void feed(struct hierarchy *h, size_t first, size_t end)
{
    static uint8_t records[TRACE_MAX * sizeof(struct record)];
    for (size_t i = first; i < end; i++) {
        struct record record = {trace[i].address,
                                record_what(trace[i].place, trace[i].kind, trace[i].size), i};
        if (i > first && trace[i].follows_on) {
            record.address += trace[i].size - 1;
            record.what = record_what(trace[i].place, KIND_ONWARD_FETCH, trace[i].size);
        }
        memcpy(records + (i - first) * h->record_size, &record, h->record_size);
    }
    for (enum tree_kind kind = 0; kind < TREE_KINDS; kind++)
        hierarchy_run(h, kind, records, end - first);
}

/* Some slices first make a run that fails halfway, and whose counts are dropped. */
static void run_slice(struct hierarchy *lane, size_t first, size_t end)
{
    size_t columns = hierarchy_columns(lane);
    if (below(8) == 0) {
        lane->write_log = drop_log;
        hierarchy_start_cold(lane);
        feed(lane, first, (first + end) / 2);
    }
    for (size_t place = 0; place < PLACES; place++)
        memset(lane->rows[place], 0, columns * sizeof(uint64_t));
    lane->write_log = write_log;
    hierarchy_start_cold(lane);
    feed(lane, first, end);
    hierarchy_finish_log(lane);
    for (size_t place = 0; place < PLACES; place++) {
        for (size_t column = FIRST_MISS_COLUMN; column < columns; column++)
            reducer.rows[place][column] += lane->rows[place][column];
    }
}

static void run_in_slices(void)
{
    size_t longest = (size_t)2 << below(10);
    for (size_t first = 0, end; first < trace_length; first = end) {
        size_t length = below(longest);
        end = MIN(trace_length, first + length);
        run_slice(&lanes[below(LANES)].hierarchy, first, end);
    }
}

struct reference {
    struct reference_cache caches[GEOMETRY_COUNT];
    uint64_t misses[GEOMETRY_COUNT][PLACES][KINDS];
};

static void run_reference_tree(struct reference *reference, enum part first, enum part last)
{
    struct reference_cache *caches = reference->caches;
    uint64_t smallest_line = UINT64_MAX;
    for (enum part part = first; part <= last; part++)
        smallest_line =
            caches[part].sets > 0 ? MIN(smallest_line, caches[part].line_bytes) : smallest_line;
    for (const struct access *access = trace; access < trace + trace_length; access++) {
        enum part other_side = first + (access->kind == SDBI_CACHE_FETCH);
        for (enum part part = first; part <= last; part++) {
            if (part == other_side || caches[part].sets == 0)
                continue;
            if (!reference_access(&caches[part], access->address, MIN(access->size, smallest_line)))
                break;
            reference->misses[part][access->place][access->kind]++;
        }
    }
}

static void run_reference(struct reference *reference, const struct config *config)
{
    *reference = (struct reference){0};
    for (enum part part = 0; part < GEOMETRY_COUNT; part++) {
        sdbi_cache_geometry geometry = config->geometries[part];
        reference->caches[part] = (struct reference_cache){
            .sets = geometry.sets, .ways = geometry.ways, .line_bytes = geometry.line_bytes};
    }
    for (enum reference_policy policy = 0; policy < POLICY_COUNT; policy++) {
        if (config->choices[PART_POLICY] == policies[policy])
            reference->caches[PART_LL].policy = policy;
    }
    reference->caches[PART_LL].prefetches_next_line = config->choices[PART_PREFETCHER] != NULL;
    run_reference_tree(reference, PART_I1, PART_LL);
    run_reference_tree(reference, PART_ITLB, PART_STLB);
}

static void assert_same_counts(const struct simulator *simulator, size_t number,
                               const struct reference *reference)
{
    struct level *const *levels = simulator->configs.list[number].levels;
    for (enum part part = 0; part < GEOMETRY_COUNT; part++) {
        for (size_t i = 0; levels[part] != NULL && i < (size_t)PLACES * KINDS; i++)
            assert_int_equal(simulator->rows[i / KINDS][level_column(levels[part], i % KINDS)],
                             reference->misses[part][i / KINDS][i % KINDS]);
    }
    if (levels[PART_LL]->plugged != NULL)
        assert_int_equal(levels[PART_LL]->plugged->prefetches,
                         reference->caches[PART_LL].prefetches);
}

static void test_slices_count_as_the_reference_does(void **state)
{
    (void)state;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        choose_options();
        make_trace();
        build(&reducer);
        build(&serial);
        for (size_t i = 0; i < LANES; i++)
            build(&lanes[i]);
        feed(&serial.hierarchy, 0, trace_length);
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
}

int main(void)
{
    const char *chosen = getenv("SEED");
    seed[2] = chosen != NULL ? (unsigned short)strtoul(chosen, NULL, 10) : seed[2];
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_slices_count_as_the_reference_does)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
