#include "shadow.h"

#include "../../../common/allocate.h"
#include "../base/notes.h"
#include "flat.h"
#include "globals.h"
#include "sending.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <utarray.h>

enum {
    SHEET_BYTES = CHUNK_GRANULES * sizeof(union pair),
    SHEETS_MAX = 1 << 14,
    CHUNKS_MAX = 1 << 18,
};

struct chunks shadows = {.chunk_size = sizeof(struct shadow)};
sdbi_tally_map *shadow_maps[2];
sdbi_tally shadow_tally;
sdbi_stack shadow_stack;
struct cached_byte shadow_bytes[BYTES_CACHED];

static UT_array spare_sheets = {.icd.sz = sizeof(void *)}; /* of zeros */
static UT_array active_items = {.icd.sz = sizeof(void *)};
static size_t sheets_in_use;

/* calloc would touch it all. */
static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        sdbi_refuse("there is no memory for the counters of -data");
    return memory;
}

/* A start that belongs to another slot matches nothing. */
static void empty_slot(sdbi_tally_map *map, size_t slot)
{
    map->starts[slot] = slot == 0 ? CHUNK_BYTES : 0;
}

static size_t slot_of(uint64_t address)
{
    return address / CHUNK_BYTES % SDBI_TALLY_SLOTS;
}

void shadow_setup(void)
{
    for (size_t side = 0; side < 2; side++) {
        shadow_maps[side] = map_zeros(sizeof(sdbi_tally_map));
        empty_slot(shadow_maps[side], 0);
    }
}

static void *map_flat_counters(void)
{
    const uint64_t half = (uint64_t)SDBI_TALLY_SLOTS * SHEET_BYTES, margin = 1 << 20,
                   size = 3 * half + 2 * margin, start = (uintptr_t)map_zeros(size),
                   flat = roundup(start + margin + half, 2 * half) - half;
    munmap((void *)start, flat - margin - start);
    munmap((void *)(flat + half + margin), start + size - (flat + half + margin));
    return (void *)flat;
}

static bool is_unlimited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_max == RLIM_INFINITY;
}

/* Flat counters reserve gigabytes of addresses, which the program may need. And they may lie in a
 * file. */
bool shadow_has_room_for_flat(void)
{
    return is_unlimited(RLIMIT_AS) && is_unlimited(RLIMIT_FSIZE);
}

void shadow_activate(struct item *item)
{
    if (!item->is_active)
        utarray_push_back(&active_items, &item);
    item->is_active = true;
}

static void put_variables(struct shadow *shadow, sdbi_image *image, uint64_t start)
{
    const uint64_t end = start + PAGE_BYTES;
    for (uint64_t next; start < end; start = next) {
        struct item *item = globals_find(image, start, &next);
        next = MIN(end, next - next % GRANULE_BYTES);
        const bool is_shared = next == start;
        next += is_shared ? GRANULE_BYTES : 0;
        shadow_activate(item);
        chunk_put_owner(&shadow->chunk, start, next, is_shared ? SEVERAL_OWNERS : item->number);
    }
}

/* An access that only faults may have any address, and is never counted in flat counters. */
static bool may_be_flat(uint64_t address)
{
    if (!shadow_tally.is_flat || flat_is_for(address))
        return shadow_tally.is_flat;
    if (sdbi_read(address, &(char){0}, 1) != 0)
        sdbi_refuse("-data has lost count, since memory at %#" PRIx64 " has appeared unannounced",
                    address);
    return false;
}

struct shadow *shadow_study(uint64_t address)
{
    struct shadow *shadow = (struct shadow *)chunks_reach(&shadows, address);
    const uint64_t page = address - address % PAGE_BYTES;
    sdbi_image *image = sdbi_image_at(page);
    if (shadow->studied_pages == 0)
        shadow->is_flat = may_be_flat(address);
    shadow->studied_pages |= page_bit(address);
    if (image != NULL) {
        shadow->image_pages |= page_bit(address);
        put_variables(shadow, image, page);
    }
    return shadow;
}

struct item *shadow_item_of_byte(uint64_t address)
{
    struct cached_byte *cached = &shadow_bytes[address % BYTES_CACHED];
    if (cached->address != address) {
        sdbi_image *image = sdbi_image_at(address - address % PAGE_BYTES);
        *cached = (struct cached_byte){address, globals_find(image, address, &(uint64_t){0})};
        shadow_activate(cached->item);
    }
    return cached->item;
}

static union pair *take_sheet(void)
{
    enum {
        SHEETS_AT_ONCE = 64,
    };
    if (utarray_len(&spare_sheets) == 0) {
        union pair *sheets = map_zeros((size_t)SHEETS_AT_ONCE * SHEET_BYTES);
        for (size_t i = SHEETS_AT_ONCE; i-- > 0;)
            utarray_push_back(&spare_sheets, &(union pair *){sheets + i * CHUNK_GRANULES});
    }
    union pair *sheet = *(union pair **)utarray_back(&spare_sheets);
    utarray_pop_back(&spare_sheets);
    sheets_in_use++;
    return sheet;
}

static void arm_page(const struct shadow *shadow, union pair *pairs, uint64_t address)
{
    const uint32_t *owners = shadow->chunk.owner_lists[page_in_chunk(address)];
    memset(pairs, UINT8_MAX, PAGE_GRANULES * sizeof *pairs);
    if (owners == NULL || !(shadow->image_pages & page_bit(address)))
        return;
    for (size_t i = 0; i < PAGE_GRANULES; i++)
        pairs[i].both = owners[i] == SEVERAL_OWNERS ? 0 : UNTOUCHED;
}

void shadow_use_page(struct shadow *shadow, bool is_inside, size_t sheet, uint64_t address)
{
    struct sheets *side = &shadow->sides[is_inside];
    const bool is_new = !(side->used_pages[sheet] & page_bit(address));
    if (side->list[sheet] == NULL)
        side->list[sheet] =
            sheet == TALLY_SHEET && shadow->is_flat
                ? (union pair *)shadow_maps[is_inside]->flat + slot_of(address) * CHUNK_GRANULES
                : take_sheet();
    side->used_pages[sheet] |= page_bit(address);
    union pair *pairs = side->list[sheet] + page_in_chunk(address) * PAGE_GRANULES;
    (void)*(volatile uint32_t *)pairs; /* unlike a write, this has the kernel map its neighbours */
    if (sheet != TALLY_SHEET)
        return;
    if (is_new)
        arm_page(shadow, pairs, address);
    shadow_maps[is_inside]->starts[slot_of(address)] = shadow->chunk.start;
    shadow_maps[is_inside]->counters[slot_of(address)] = &side->list[sheet]->counts;
}

void shadow_carry(bool is_inside, uint64_t address, size_t event)
{
    notes_send((struct note){NOTE_COUNT, (uint8_t)event, is_inside, .address = address,
                             .amount = UINT16_MAX + 1},
               NULL, 0);
}

static void put_block_in_page(struct shadow *shadow, uint64_t start, uint64_t end, uint32_t owner)
{
    const struct sheets *side = &shadow->sides[false];
    const size_t page = page_in_chunk(start);
    if (shadow->chunk.owner_lists[page] == NULL && shadow->chunk.page_owners[page] == owner)
        return;
    for (uint64_t at = start; (side->used_pages[TALLY_SHEET] & page_bit(start)) && at < end;
         at += GRANULE_BYTES) {
        union pair *pair = &side->list[TALLY_SHEET][granule_in_chunk(at)];
        if (pair->both != UNTOUCHED)
            shadow_settle(shadow, at, chunk_owner(&shadow->chunk, at),
                          (union pair){.both = ~pair->both});
        pair->both = UNTOUCHED;
    }
    chunk_put_owner(&shadow->chunk, start, end, owner);
}

void shadow_put_block(uint64_t start, uint64_t end, const struct item *item)
{
    for (uint64_t size; start < end; start += size) {
        size = MIN(end - start, PAGE_BYTES - start % PAGE_BYTES);
        put_block_in_page((struct shadow *)chunks_reach(&shadows, start), start, start + size,
                          item->number);
    }
}

bool shadow_is_full(void)
{
    return sheets_in_use > SHEETS_MAX || shadows.count > CHUNKS_MAX;
}

static void give_back_sheet(union pair *sheet, unsigned used_pages, bool is_flat)
{
    for (; used_pages != 0; used_pages &= used_pages - 1)
        memset(sheet + (size_t)__builtin_ctz(used_pages) * PAGE_GRANULES, 0,
               PAGE_GRANULES * sizeof *sheet);
    if (is_flat)
        return;
    utarray_push_back(&spare_sheets, &sheet);
    sheets_in_use--;
}

static void drop(struct shadow *shadow)
{
    for (size_t side = 0; side < 2; side++) {
        const struct sheets *sheets = &shadow->sides[side];
        if (sheets->list[TALLY_SHEET] != NULL)
            empty_slot(shadow_maps[side], slot_of(shadow->chunk.start));
        for (size_t sheet = 0; sheet < SHEETS; sheet++) {
            if (sheets->list[sheet] != NULL)
                give_back_sheet(sheets->list[sheet], sheets->used_pages[sheet],
                                sheet == TALLY_SHEET && shadow->is_flat);
        }
    }
    chunks_remove(&shadows, &shadow->chunk);
}

static void flush_chunk(struct chunk *chunk, uint64_t start, uint64_t end)
{
    (void)start, (void)end;
    sending_send_chunk((struct shadow *)chunk);
    drop((struct shadow *)chunk);
}

void shadow_flush(uint64_t start, uint64_t end)
{
    chunks_each(&shadows, start, end, flush_chunk);
}

static void drop_all(void)
{
    while (shadows.all != NULL)
        drop((struct shadow *)shadows.all);
    for (struct item **each = NULL; (each = utarray_next(&active_items, each)) != NULL;) {
        memset((*each)->counts, 0, sizeof(*each)->counts);
        (*each)->is_active = false;
    }
    utarray_clear(&active_items);
    memset(shadow_bytes, 0, sizeof shadow_bytes);
    shadow_activate(items_of_allocator());
}

void shadow_begin_slice(void)
{
    for (size_t side = 0; side < 2 && shadow_tally.is_flat && shadow_maps[side]->flat == NULL;
         side++)
        shadow_maps[side]->flat = map_flat_counters();
    drop_all();
}

void shadow_flush_all(void)
{
    static const uint64_t none[EVENTS];
    while (shadows.all != NULL)
        flush_chunk(shadows.all, 0, 0);
    for (struct item **each = NULL; (each = utarray_next(&active_items, each)) != NULL;) {
        if (memcmp((*each)->counts, none, sizeof none) != 0)
            notes_send((struct note){NOTE_SUMS, .item = notes_name(*each)}, (*each)->counts,
                       sizeof none);
    }
    drop_all();
}
