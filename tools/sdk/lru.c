#include "tools/sdk/lru.h"

#include "tools/sdk/tool.h"
#include "tools/sdk/value.h"

struct sdbi_lru lrus[LRUS_MAX];
struct lru_shape lru_shapes[LRU_CACHES_MAX];
size_t lru_count, lru_cache_count;
void (*lru_take)(const sdbi_miss *misses, size_t count);
sdbi_tally *tally;

static sdbi_lru *create(size_t line_bytes, bool is_for_fetches)
{
    if (lru_count == LRUS_MAX ||
        !is_power_of_two_within(line_bytes, LRU_SMALLEST_LINE, LRU_LARGEST_LINE))
        tool_misuse(
            "a tool may have %d LRUs, whose lines are a power of two from %d bytes to 1 GiB",
            LRUS_MAX, LRU_SMALLEST_LINE);
    lrus[lru_count] = (struct sdbi_lru){line_bytes, .is_for_fetches = is_for_fetches};
    return &lrus[lru_count++];
}

sdbi_lru *sdbi_lru_for_fetches(size_t line_bytes)
{
    tool_require_setup("sdbi_lru_for_fetches");
    return create(line_bytes, true);
}

sdbi_lru *sdbi_lru_for_accesses(size_t line_bytes)
{
    tool_require_setup("sdbi_lru_for_accesses");
    return create(line_bytes, false);
}

size_t sdbi_lru_add_cache(sdbi_lru *lru, size_t sets, size_t ways)
{
    tool_require_setup("sdbi_lru_add_cache");
    if (lru == NULL || lru_cache_count == LRU_CACHES_MAX || sets == 0 || ways == 0 ||
        ways > LRU_MOST_LINES / sets)
        tool_misuse("LRUs may have %d caches, each of 1 to %d lines", LRU_CACHES_MAX,
                    LRU_MOST_LINES);
    if (lru->fewest_sets == 0 || sets < lru->fewest_sets)
        lru->fewest_sets = sets;
    lru_shapes[lru_cache_count] = (struct lru_shape){(size_t)(lru - lrus), sets, ways};
    return lru_cache_count++;
}

void sdbi_lru_note_writes(sdbi_lru *lru)
{
    tool_require_setup("sdbi_lru_note_writes");
    if (lru == NULL || lru->is_for_fetches)
        tool_misuse("sdbi_lru_note_writes takes an LRU for accesses");
    lru->notes_writes = true;
}

void sdbi_lru_take_misses(void (*take)(const sdbi_miss *misses, size_t count))
{
    tool_require_setup("sdbi_lru_take_misses");
    lru_take = take;
}

void sdbi_use_tally(sdbi_tally *given)
{
    tool_require_setup("sdbi_use_tally");
    if (tally != NULL || given == NULL || given->map == NULL || given->count == NULL)
        tool_misuse("a tool may have one tally, which needs a .map and a .count");
    tally = given;
}
