#include "slice/translate/code_map.h"

#include <cpuid.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <uthash.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct code_page {
    guest_addr address;
    uint64_t fingerprint;
    /* A bit for each byte at which a block starts: in this page, and in the one before if the
     * block reaches into this one. */
    uint8_t starts[2 * PAGE_BYTES / 8];
    UT_hash_handle hh;
};

void code_map_init(struct code_map *map)
{
    *map = (struct code_map){0};
    utarray_init(&map->regions, &region_icd);
}

void code_map_clear(struct code_map *map)
{
    struct code_page *page = map->pages;
    HASH_CLEAR(hh, map->pages);
    while (page != NULL) {
        struct code_page *next = page->hh.next;
        free(page);
        page = next;
    }
}

static bool has_protection_keys(void)
{
    static int answer = -1;
    unsigned eax, ebx, ecx, edx;
    if (answer < 0)
        answer = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSPKE);
    return answer;
}

/* The program has no key of its own, so all but key 0 deny it access. */
void code_map_let_engine_read(const struct code_map *map, bool lets)
{
    if (map->is_guarded)
        __asm__ volatile("wrpkru" : : "a"(lets ? 0 : 0x55555554), "c"(0), "d"(0) : "memory");
}

void code_map_reload(struct code_map *map)
{
    UT_array all;
    utarray_init(&all, &region_icd);
    if (address_space_read(0, &all) != 0)
        abort();
    utarray_clear(&map->regions);
    bool has_execute_only = false;
    const struct region *region;
    ARRAY_FOREACH (region, &all) {
        if ((region->protection & PROT_EXEC) && !ranges_overlap(region->range, RESERVED_RANGE))
            utarray_push_back(&map->regions, region);
        has_execute_only |= region->protection == PROT_EXEC;
    }
    map->is_guarded = has_execute_only && has_protection_keys();
    code_map_let_engine_read(map, true);
    utarray_done(&all);
}

/* Whether `b` starts within `a`, when addresses wrap at 32 bits. */
static bool starts_within(struct range a, struct range b)
{
    return (uint32_t)(b.start - a.start) < range_bytes(a);
}

bool code_map_has_aliases(const struct code_map *map)
{
    const struct region *a, *b;
    ARRAY_FOREACH (a, &map->regions) {
        if (range_bytes(a->range) > 4 * GIB)
            return true;
        ARRAY_FOREACH (b, &map->regions) {
            if (a != b && starts_within(a->range, b->range))
                return true;
        }
    }
    return false;
}

bool code_map_overlaps(const struct code_map *map, struct range range)
{
    const struct region *region;
    ARRAY_FOREACH (region, &map->regions) {
        if (ranges_overlap(region->range, range))
            return true;
    }
    return false;
}

static int compare_with_region(const void *key, const void *element)
{
    guest_addr address = *(const guest_addr *)key;
    const struct region *region = element;
    return address < region->range.start ? -1 : address >= region->range.end;
}

const struct region *code_map_find(const struct code_map *map, guest_addr address)
{
    if (utarray_len(&map->regions) == 0)
        return NULL;
    return utarray_find(&map->regions, &address, compare_with_region);
}

bool region_is_volatile(const struct region *region)
{
    return region->shared || (region->protection & PROT_WRITE);
}

uint64_t code_map_identify(const struct code_map *map, guest_addr page)
{
    const struct region *region = code_map_find(map, page);
    if (region == NULL)
        return 0;
    uint64_t origin[] = {page, region_is_volatile(region), region->inode,
                         region->inode != 0 ? region->range.start - region->offset : 0};
    uint64_t seed = XXH3_64bits(origin, sizeof origin);
    /* The page may lie past the end of its file, as while the dynamic linker lays a library out. */
    if (region_is_volatile(region) || !jit_can_read(page))
        return seed;
    return XXH3_64bits((const void *)page, PAGE_BYTES) ^ seed;
}

static void note_in_page(struct code_map *map, guest_addr address, guest_addr block_pc)
{
    struct code_page *page;
    HASH_FIND(hh, map->pages, &address, sizeof address, page);
    if (page == NULL) {
        page = calloc(1, sizeof *page);
        if (page == NULL)
            abort();
        page->address = address;
        page->fingerprint = code_map_identify(map, address);
        HASH_ADD(hh, map->pages, address, sizeof address, page);
    }
    uint64_t bit = block_pc + PAGE_BYTES - address;
    page->starts[bit / 8] |= (uint8_t)(1U << bit % 8);
}

void code_map_note_block(struct code_map *map, struct range code)
{
    for (guest_addr page = page_floor(code.start); page < code.end; page += PAGE_BYTES)
        note_in_page(map, page, code.start);
}

static uint64_t drop_blocks(const struct code_page *page, struct cache *cache)
{
    uint64_t dropped = 0;
    for (uint64_t bit = 0; bit < 8 * sizeof page->starts; bit++) {
        if (!(page->starts[bit / 8] >> bit % 8 & 1))
            continue;
        struct block *block = cache_find_block(cache, page->address - PAGE_BYTES + bit);
        if (block->body != 0) {
            cache_drop(cache, block);
            dropped++;
        }
    }
    return dropped;
}

uint64_t code_map_drop_changed(struct code_map *map, struct cache *cache, struct range range)
{
    uint64_t dropped = 0;
    struct code_page *page, *following;
    HASH_ITER (hh, map->pages, page, following) {
        if (!range_contains(range, page->address) ||
            code_map_identify(map, page->address) == page->fingerprint)
            continue;
        dropped += drop_blocks(page, cache);
        HASH_DEL(map->pages, page);
        free(page);
    }
    return dropped;
}
