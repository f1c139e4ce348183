/* LRUs that translated code simulates miss just where a plain model does that is called for every
 * fetch and access: in both tiers and under a countdown, with colliding slots, straddling accesses,
 * odd geometries, `rep`s, bypasses and faults. They note the same first writes. */
#include "slice/jit/lru/lru.h"
#include "tests/unit/random_graph.h"

#include <string.h>
#include <sys/param.h>

enum {
    GRAPHS = 60,
    CHECKS = 4,
    CHECKED_ROUNDS = 10,
    PAIRS = 24,     /* of LRUs, one for fetches and one for accesses */
    USED_PAIRS = 2, /* by a graph */
    CACHES_MAX = 3,
    SETS_MAX = 64,
    WAYS_MAX = 9,
    WRITTEN_MAX = 1 << 14,
    BYPASSES = 1 << 16, /* in a label */
};

struct plain_cache {
    size_t number, sets, ways;
    uint64_t lines[SETS_MAX][WAYS_MAX]; /* newest first */
    size_t counts[SETS_MAX];
};

struct side {
    sdbi_lru *lru;
    uint64_t line_bytes;
    size_t cache_count;
    struct plain_cache caches[CACHES_MAX];
};

/* A digest for each cache, and one for the first caches of each pair together. */
struct digests {
    uint64_t misses[LRU_CACHES_MAX], ordered[PAIRS], writes[PAIRS], contents;
};

static struct side sides[PAIRS][2];
static size_t pairs_used[USED_PAIRS];
static struct digests outcome;
static uint64_t miss_count, straddling_misses, first_writes, accesses_counted, bypass_count;
static bool is_plain;

static void digest(uint64_t *sum, uint64_t value)
{
    *sum = (*sum ^ value) * 0x9e3779b97f4a7c15 + 1;
}

/* For each pair: lines, and whether they have been written since they last came in. */
static struct written {
    uint64_t key; /* the line's number plus one */
    bool is_so;
} written[PAIRS][WRITTEN_MAX];

/* An LRU may tell of a write again, and the plain model tells of all. */
static void take_first_writes(const sdbi_miss *miss, size_t pair)
{
    for (unsigned second = 0; second < 2; second++) {
        if (!((miss->evicted | miss->filled | miss->written) >> second & 1))
            continue;
        const uint64_t key = miss->address / sides[pair][1].line_bytes + second + 1;
        size_t slot = key % WRITTEN_MAX;
        while (written[pair][slot].key != 0 && written[pair][slot].key != key)
            slot = (slot + 1) % WRITTEN_MAX;
        const bool was_so =
            written[pair][slot].is_so && !((miss->evicted | miss->filled) >> second & 1);
        const bool is_first = !was_so && (miss->written >> second & 1);
        written[pair][slot] = (struct written){key, was_so || is_first};
        if (is_first)
            digest(&outcome.writes[pair], key ^ miss->pc << 20 ^ miss->label);
        first_writes += is_first;
    }
}

/* A label has the pair's number in its low byte. */
static void take_misses(const sdbi_miss *misses, size_t count)
{
    for (const sdbi_miss *miss = misses; miss < misses + count; miss++) {
        const size_t pair = (uint8_t)miss->label;
        const bool bypasses = miss->label & BYPASSES;
        if (bypasses)
            digest(&outcome.writes[pair], miss->written);
        else if (miss->cache == sides[pair][1].caches->number)
            take_first_writes(miss, pair);
        else
            assert_int_equal(miss->written, 0);
        if ((miss->evicted | miss->filled) == 0 && !bypasses)
            continue;
        bypass_count += bypasses;
        uint64_t own = miss->address;
        digest(&own, miss->pc);
        digest(&own, (uint64_t)miss->label << 8 | miss->evicted << 4 | miss->filled);
        digest(&outcome.misses[miss->cache], own);
        if (miss->cache == sides[pair][0].caches->number ||
            miss->cache == sides[pair][1].caches->number)
            digest(&outcome.ordered[pair], own);
        miss_count++;
        straddling_misses += (miss->evicted | miss->filled) > 1;
    }
}

static void touch_line(struct plain_cache *cache, uint64_t number, uint64_t line, uint8_t bit,
                       sdbi_miss *miss)
{
    uint64_t *lines = cache->lines[number % cache->sets];
    size_t *count = &cache->counts[number % cache->sets], way = 0;
    while (way < *count && lines[way] != line)
        way++;
    if (way == cache->ways) {
        miss->evicted |= bit;
        way--;
    } else if (way == *count) {
        miss->filled |= bit;
        ++*count;
    }
    memmove(lines + 1, lines, way * sizeof *lines);
    lines[0] = line;
}

static void touch_plainly(struct side *side, uint64_t address, uint64_t size, uint64_t pc,
                          uint64_t label, uint64_t writes)
{
    const uint64_t ignored = (uint64_t)side->lru->notes_writes << 63;
    writes &= side->lru->notes_writes && !(address & ignored);
    address &= ~ignored;
    const uint64_t first = address / side->line_bytes,
                   last = (address + size - 1) & ignored ? first
                                                         : (address + size - 1) / side->line_bytes;
    for (struct plain_cache *cache = side->caches; cache < side->caches + side->cache_count;
         cache++) {
        sdbi_miss miss = {address, pc, (uint32_t)label, .cache = (uint16_t)cache->number};
        for (uint64_t number = first; number <= last; number++) {
            if (label & BYPASSES)
                cache->counts[number % cache->sets] = 0;
            else
                touch_line(cache, number, number * side->line_bytes, number == first ? 1 : 2,
                           &miss);
        }
        if (writes && cache == side->caches)
            miss.written = first == last ? 1 : 3;
        if (cache == side->caches || !(label & BYPASSES))
            take_misses(&miss, 1);
    }
}

/* In a third of the pairs, some fetches and accesses bypass the LRU for accesses. */
static uint32_t choose_bypass(const sdbi_insn *insn, size_t pair, uint64_t remainder)
{
    return pair % 3 == 1 && sdbi_insn_address(insn) % 5 == remainder ? BYPASSES : 0;
}

static void bypass_with_fetch(sdbi_insn *insn, size_t pair)
{
    const sdbi_value pc = sdbi_constant(sdbi_insn_address(insn));
    if (is_plain)
        SDBI_CALL(sdbi_before(insn), touch_plainly, sdbi_pointer(&sides[pair][1]), pc,
                  sdbi_constant(sdbi_insn_size(insn)), pc, sdbi_constant(BYPASSES | pair),
                  sdbi_constant(false));
    else
        sdbi_lru_bypass(insn, SDBI_FETCHED, sdbi_insn_size(insn), sides[pair][1].lru,
                        (uint32_t)(BYPASSES | pair));
}

static void instrument_pair(sdbi_insn *insn, size_t pair)
{
    const sdbi_value pc = sdbi_constant(sdbi_insn_address(insn));
    struct side *fetches = &sides[pair][0], *accesses = &sides[pair][1];
    if (is_plain)
        SDBI_CALL(sdbi_before(insn), touch_plainly, sdbi_pointer(fetches), pc,
                  sdbi_constant(sdbi_insn_size(insn)), pc, sdbi_constant(pair),
                  sdbi_constant(false));
    else
        sdbi_lru_fetch(insn, fetches->lru, (uint32_t)pair);
    if (choose_bypass(insn, pair, 0))
        bypass_with_fetch(insn, pair);
    for (size_t i = 0; i < sdbi_insn_memory_count(insn); i++) {
        const uint32_t size = sdbi_insn_memory(insn, i).size,
                       label = (uint32_t)((i + 1) << 8 | pair) | choose_bypass(insn, pair, i);
        if (is_plain)
            SDBI_CALL(sdbi_on_access(insn, i), touch_plainly, sdbi_pointer(accesses),
                      sdbi_address(i), sdbi_constant(size), pc, sdbi_constant(label),
                      sdbi_constant(sdbi_insn_memory(insn, i).writes));
        else
            (label & BYPASSES ? sdbi_lru_bypass : sdbi_lru_access)(insn, i, size, accesses->lru,
                                                                   label);
    }
}

static void instrument(sdbi_block *block)
{
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        for (size_t used = 0; used < USED_PAIRS && (used == 0 || pairs_used[used] != *pairs_used);
             used++)
            instrument_pair(insn, pairs_used[used]);
        for (size_t operand = 0; operand < sdbi_insn_memory_count(insn); operand++)
            sdbi_count(sdbi_on_access(insn, operand), &accesses_counted, 1);
    }
}

static void begin(void)
{
    sdbi_lru_clear();
    for (struct side *side = *sides; side < *sides + (size_t)2 * PAIRS; side++) {
        for (size_t i = 0; i < side->cache_count; i++)
            memset(side->caches[i].counts, 0, sizeof side->caches[i].counts);
    }
    for (size_t used = 0; used < USED_PAIRS; used++)
        memset(written[pairs_used[used]], 0, sizeof *written);
    outcome = (struct digests){0};
    accesses_counted = miss_count = 0;
}

static struct digests finish(void)
{
    outcome.contents = accesses_counted;
    for (struct side *side = *sides; side < *sides + (size_t)2 * PAIRS; side++) {
        for (struct plain_cache *cache = side->caches; cache < side->caches + side->cache_count;
             cache++) {
            for (size_t set = 0; set < cache->sets; set++) {
                if (!is_plain)
                    cache->counts[set] = sdbi_lru_take_set(cache->number, set, cache->lines[set]);
                for (size_t way = 0; way < cache->counts[set]; way++)
                    digest(&outcome.contents, cache->lines[set][way]);
            }
        }
    }
    return outcome;
}

/* Each run is made twice, so that the caches also outlast a JIT's end. */
static struct digests run(const struct machine *start, bool counts_down)
{
    unsigned short seed[3] = {(unsigned short)graph_below(1000)};
    begin();
    for (int i = 0; i < 2; i++) {
        if (counts_down)
            rig_check_countdowns(start, 40, seed);
        else
            rig_check(start, is_plain);
    }
    return finish();
}

static void check_graph(guest_addr base)
{
    static struct machine starts[CHECKS];
    static struct digests fast[CHECKS], in_pieces, careful;
    is_plain = false;
    graph_load(base);
    graph_warm_up();
    for (unsigned i = 0; i < CHECKS; i++) {
        starts[i] = graph_start(CHECKED_ROUNDS, i < CHECKS / 2 ? 0 : graph_below(CHECKED_ROUNDS));
        fast[i] = run(&starts[i], false);
    }
    in_pieces = run(&starts[CHECKS - 1], true);
    begin();
    rig_check(starts, true);
    rig_check(starts, true);
    careful = finish();

    is_plain = true;
    sdbi_reinstrument();
    for (unsigned i = 0; i < CHECKS; i++) {
        const struct digests plain = run(&starts[i], false);
        assert_memory_equal(&fast[i], &plain, sizeof plain);
    }
    assert_memory_equal(&in_pieces, &fast[CHECKS - 1], sizeof in_pieces);
    assert_memory_equal(&careful, fast, sizeof careful);
}

static void test_misses_are_the_plain_models(void **state)
{
    (void)state;
    rig_instrument = instrument;
    for (unsigned graph = 0; graph < GRAPHS; graph++) {
        pairs_used[0] = graph % PAIRS;
        pairs_used[1] = graph_below(2) == 0 ? pairs_used[0] : graph_below(PAIRS);
        check_graph(graph % 5 == 0 ? RIG_LOW : RIG_HIGH);
    }
    assert_true(straddling_misses > GRAPHS);
    assert_true(first_writes > GRAPHS);
    assert_true(bypass_count > GRAPHS);
    assert_true(rig_counters.touches_merged > GRAPHS);
}

/* The first pair's caches hold all that this loop touches, but two of its lines share a slot. The
 * hash changes while it runs in tier 2. */
static void test_another_hash_changes_nothing(void **state)
{
    (void)state;
    /* 1: add rax, [rsi]; add rax, [rdi]; sub r15, 1; jnz 1b */
    static const char loop[] = "\x48\x03\x06\x48\x03\x07\x49\x83\xef\x01\x75\xf4";
    const size_t lru = (size_t)(sides[0][1].lru - lrus);
    const uint64_t rounds = 1500000;
    assert_int_equal(lru_scatter(lru), 0);
    rig_instrument = instrument;
    is_plain = false;
    memset(pairs_used, 0, sizeof pairs_used);
    graph_load(RIG_HIGH);
    struct machine machine = graph_start(rounds, 0);
    rig_load(RIG_HIGH, (const uint8_t *)loop, sizeof loop - 1, false);
    machine.registers.gpr[RSI] = RIG_HIGH + RIG_CODE_BYTES;
    machine.registers.gpr[RDI] = RIG_LOW + RIG_CODE_BYTES;
    begin();
    rig_run_translated(&machine, false);
    assert_int_not_equal(lru_scatter(lru), 0);
    assert_int_equal(machine.instructions, 4 * rounds);
    assert_int_equal(accesses_counted, 2 * rounds);
    assert_int_equal(miss_count, 3);
    for (unsigned graph = 0; graph < GRAPHS / 10; graph++)
        check_graph(RIG_HIGH);
}

/* The highest bit of a tag says that its line is clean. An address that has it only faults. */
static void test_an_address_is_not_taken_for_a_clean_tag(void **state)
{
    (void)state;
    /* add rax, [rsi]; then mov [rdi], rax or add rax, [rdi] */
    static const char *const codes[] = {"\x48\x03\x06\x48\x89\x07", "\x48\x03\x06\x48\x03\x07"};
    const uint64_t data = RIG_HIGH + RIG_CODE_BYTES, high = (uint64_t)1 << 63;
    const uint64_t wild[] = {data | high, (data + 128) | high, high - 1, UINT64_MAX};
    rig_instrument = instrument;
    memset(pairs_used, 0, sizeof pairs_used);
    for (size_t i = 0; i < LENGTH(codes) * LENGTH(wild); i++) {
        struct digests results[2];
        for (size_t plain = 0; plain < 2; plain++) {
            is_plain = plain;
            graph_load(RIG_HIGH);
            struct machine machine = graph_start(1, 0);
            rig_load(RIG_HIGH, (const uint8_t *)codes[i % 2], 6, false);
            machine.registers.gpr[RSI] = data;
            machine.registers.gpr[RDI] = wild[i / 2];
            begin();
            rig_check(&machine, false);
            assert_int_equal(miss_count, i / 2 == 0 ? 2 : 3);
            results[plain] = finish();
        }
        assert_memory_equal(&results[0], &results[1], sizeof *results);
    }
}

static void add_cache(struct side *side, size_t sets, size_t ways)
{
    side->caches[side->cache_count++] = (struct plain_cache){
        .number = sdbi_lru_add_cache(side->lru, sets, ways), .sets = sets, .ways = ways};
}

static void setup(void)
{
    static const uint64_t lines[] = {16, 32, 64, 64, 64, 128, 4096, 2 * MIB};
    sdbi_lru_take_misses(take_misses);
    for (size_t i = 0; i < (size_t)2 * PAIRS; i++) {
        struct side *side = &sides[i / 2][i % 2];
        side->line_bytes = i < 2 ? 64 : lines[graph_below(LENGTH(lines))];
        side->lru = (i % 2 ? sdbi_lru_for_accesses : sdbi_lru_for_fetches)(side->line_bytes);
        if (i % 4 == 1)
            sdbi_lru_note_writes(side->lru);
        if (i < 2)
            add_cache(side, SETS_MAX, 8);
        for (unsigned left = graph_below(3) == 0 ? CACHES_MAX : 1; i >= 2 && left > 0; left--)
            add_cache(side, graph_below(3) ? 1U << graph_below(5) : 1 + graph_below(15),
                      graph_below(3) ? 1 + graph_below(WAYS_MAX) : 8);
    }
}

static int set_up(void **state)
{
    setup();
    return graph_set_up(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_misses_are_the_plain_models),
        cmocka_unit_test(test_an_address_is_not_taken_for_a_clean_tag),
        cmocka_unit_test(test_another_hash_changes_nothing)};
    return cmocka_run_group_tests(tests, set_up, NULL) != 0;
}
