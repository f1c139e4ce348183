/* All that is done to the LRUs in the engine: making, clearing and reading them, and their stubs.
 */
#include "slice/jit/lru/model.h"
#include "tools/sdk/tool.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* About as many collisions cost what translating a large program anew does. */
    FIRST_PATIENCE = 1 << 21,
    PATIENCE_GROWTH = 4,
    MISSES_FOR_A_COLLISION = 4, /* as few come by chance, under any hash */
    SCATTER_STEP = 4 * 10127,   /* near LRU_SLOTS over the golden ratio */
    LARGEST_SCATTERED_LINE = PAGE_BYTES,
    MOST_WAYS_TO_COUNT = 32,
};

struct lru_state lru_state;
static struct cache *attached;
static uint64_t misses_delivered[LRUS_MAX];

#define EACH_CACHE(cache, model) \
    for (struct lru_cache * (cache) = (model)->caches; (cache) != NULL; (cache) = (cache)->next)

static size_t count_lines(const struct lru_cache *cache)
{
    return cache->sets * cache->ways;
}

static void make_models(void)
{
    lru_state.next_miss = lru_state.misses;
    for (size_t i = 0; i < lru_count; i++)
        lru_state.models[i] = (struct lru_model){
            .line_bytes = lrus[i].line_bytes,
            .clean = lrus[i].notes_writes ? CLEAN : 0,
            .line_shift = (unsigned)__builtin_ctzll(lrus[i].line_bytes),
            .patience = lrus[i].line_bytes <= LARGEST_SCATTERED_LINE ? FIRST_PATIENCE : UINT64_MAX};
    for (size_t i = lru_cache_count; i-- > 0;) {
        const struct lru_shape *shape = &lru_shapes[i];
        struct lru_model *model = &lru_state.models[shape->lru];
        struct lru_cache *cache = &lru_state.caches[i];
        const size_t lines = shape->sets * shape->ways;
        *cache = (struct lru_cache){shape->sets,
                                    shape->ways,
                                    tool_allocate(lines * sizeof(struct lru_entry *)),
                                    tool_allocate(lines * sizeof *cache->homes),
                                    tool_allocate(shape->sets * sizeof *cache->strays),
                                    model->caches,
                                    (uint16_t)i};
        for (size_t way = 0; way < lines; way++)
            cache->entries[way] = &cache->homes[way];
        model->caches = cache;
    }
}

static void ensure_models(void)
{
    if (lru_count > 0 && lru_state.models[0].line_bytes == 0)
        make_models();
}

void lru_prepare(struct cache *cache)
{
    ensure_models();
    stubs_write(cache);
    /* A tag of zero matches only in the first slot. */
    for (size_t i = 0; i < lru_count; i++)
        cache_lru_table(cache, i)->tag = SLOT_VACANT * lrus[i].line_bytes;
}

struct lru_site lru_describe(size_t lru, guest_addr pc, uint32_t label, size_t size, size_t lead,
                             bool notes_write, bool bypasses)
{
    lru_state.models[lru].may_hold_lines |= !bypasses;
    return (struct lru_site){{.pc = pc,
                              .label = label,
                              .cache = lru_state.models[lru].caches->number,
                              .evicted = lead != 0 ? 2 : 1,
                              .written = notes_write},
                             .lru = (uint8_t)lru,
                             .size = (uint8_t)size,
                             .reach = (uint8_t)(size - lead - 1),
                             .bypasses = bypasses};
}

/* Makes strays of all lines. */
static void vacate_table(const struct lru_model *model)
{
    EACH_CACHE(cache, model)
    {
        for (size_t way = 0; way < count_lines(cache); way++) {
            if (cache->entries[way] != &cache->homes[way])
                lru_vacate(model, cache->entries[way]);
        }
    }
}

/* A fault may have lost the register that held the clock, so that is found from the stamps. */
void lru_attach(struct cache *cache)
{
    uint64_t newest = 0;
    for (size_t i = 0; i < lru_count && cache != attached; i++) {
        struct lru_model *model = &lru_state.models[i];
        vacate_table(model);
        model->table = cache != NULL ? cache_lru_table(cache, i) : NULL;
        EACH_CACHE(each, model)
        {
            for (size_t way = 0; way < count_lines(each); way++)
                newest = MAX(newest, each->homes[way].stamp);
        }
    }
    if (cache != NULL && cache != attached) {
        cache->context->clock = newest;
        lru_state.arena = cache->arena;
        lru_state.call_engine = (void (*)(void))cache->service_stub;
    }
    attached = cache;
}

void sdbi_deliver_misses(void)
{
    if (lru_count == 0 || lru_state.next_miss == lru_state.misses)
        return;
    const size_t count = (size_t)(lru_state.next_miss - lru_state.misses);
    lru_state.next_miss = lru_state.misses;
    misses_delivered[lru_shapes[lru_state.misses[0].cache].lru] += count; /* a sample will do */
    if (lru_take != NULL)
        lru_take(lru_state.misses, count);
}

sdbi_value sdbi_next_miss(void)
{
    return sdbi_variable((const uint64_t *)&lru_state.next_miss);
}

/* Arrays that lie a power of two apart have their lines in the same slots. Code with the old hash
 * may still run: both hashes keep a line's two lowest bits, so it can only fail to find lines. */
bool lru_serve(void)
{
    bool has_changed = false;
    sdbi_deliver_misses();
    for (size_t i = 0; i < lru_count; i++) {
        struct lru_model *model = &lru_state.models[i];
        if (model->collisions <= model->patience)
            continue;
        if (model->collisions > misses_delivered[i] / MISSES_FOR_A_COLLISION) {
            vacate_table(model);
            model->scatter = (model->scatter + SCATTER_STEP) % LRU_SLOTS;
            model->patience *= PATIENCE_GROWTH;
            has_changed = true;
        }
        model->collisions = misses_delivered[i] = 0;
    }
    return has_changed;
}

code_offset lru_find_caller(const struct cache *cache)
{
    const struct lru_frame *frame =
        (const struct lru_frame *)&cache->context->rsp_above_lru_stack - 1;
    return cache_offset(cache, frame->caller) - 1;
}

uint32_t lru_scatter(size_t lru)
{
    return (uint32_t)lru_state.models[lru].scatter;
}

struct lru_entry *lru_find_entry(const struct cache *cache, size_t lru, guest_addr line)
{
    return cache_lru_table(cache, lru) + find_slot(&lru_state.models[lru], line);
}

void sdbi_lru_clear(void)
{
    ensure_models();
    lru_state.next_miss = lru_state.misses;
    for (size_t i = 0; i < lru_count; i++) {
        vacate_table(&lru_state.models[i]);
        EACH_CACHE(cache, &lru_state.models[i])
        {
            memset(cache->homes, 0, count_lines(cache) * sizeof *cache->homes);
            memset(cache->strays, 0, cache->sets * sizeof *cache->strays);
        }
    }
}

static int compare_newest_first(const void *left, const void *right)
{
    const uint64_t a = ((const struct lru_entry *)left)->stamp,
                   b = ((const struct lru_entry *)right)->stamp;
    return (a < b) - (a > b);
}

/* A tool may take many sets at each switch of threads. In a small one, a line's place is found by
 * counting the newer ones, which takes no branch. */
static void list_newest_first(struct lru_entry *ways, size_t count, uint64_t *lines)
{
    if (count > MOST_WAYS_TO_COUNT)
        qsort(ways, count, sizeof *ways, compare_newest_first);
    for (size_t i = 0; i < count; i++) {
        size_t place = count > MOST_WAYS_TO_COUNT ? i : 0;
        for (size_t other = 0; other < count && count <= MOST_WAYS_TO_COUNT; other++)
            place += ways[other].stamp > ways[i].stamp;
        lines[place] = ways[i].tag;
    }
}

/* The set's lines are gathered in its first homes. */
size_t sdbi_lru_take_set(size_t number, size_t set, uint64_t *lines)
{
    if (number >= lru_cache_count || set >= lru_shapes[number].sets)
        tool_misuse("there is no set %zu in an LRU's cache %zu", set, number);
    ensure_models();
    const struct lru_model *model = &lru_state.models[lru_shapes[number].lru];
    const struct lru_cache *cache = &lru_state.caches[number];
    struct lru_entry **entries = &cache->entries[set * cache->ways],
                     *homes = &cache->homes[set * cache->ways];
    size_t count = 0;
    for (size_t way = 0; way < cache->ways; way++) {
        struct lru_entry *entry = entries[way], taken = *entry;
        if (entry != &homes[way])
            taken.tag = leave_slot(model, entry);
        entries[way] = &homes[way];
        homes[way].stamp = 0;
        homes[count] = taken;
        count += taken.stamp != 0;
    }
    cache->strays[set] = 0;
    list_newest_first(homes, count, lines);
    for (size_t way = 0; way < count; way++)
        homes[way].stamp = 0;
    return count;
}
