/* The counters that a slice keeps for the chunks that it touches. counts.h tells the idea. */
#ifndef DATA_SHADOW_H
#define DATA_SHADOW_H

#include "../base/chunks.h"

/* In place of an owner: the granule has bytes of several variables. */
#define SEVERAL_OWNERS UINT32_MAX

#define UNTOUCHED UINT32_MAX /* both of a granule's counters in the tally */

/* A granule's counters for a pair of events. */
union pair {
    uint16_t counts[2];
    uint32_t both;
};

/* A sheet has a pair for each granule of a chunk. The first few are for the pairs of events. The
 * last is the tally's, which counts accesses down from UINT16_MAX; it has zeros for a page that is
 * not in use, and for a granule with SEVERAL_OWNERS. */
enum {
    TALLY_SHEET = PAIRS,
    SHEETS,
};

struct sheets {
    union pair *list[SHEETS];
    uint16_t used_pages[SHEETS];
};

struct shadow {
    struct chunk chunk;
    bool is_flat; /* its tally's sheets are part of the maps' flat counters */
    uint16_t studied_pages, image_pages; /* the first have been looked for among the images */
    struct sheets sides[2];              /* by whether the events came inside an allocator */
};

extern struct chunks shadows;
extern sdbi_tally_map *shadow_maps[2]; /* likewise */
extern sdbi_tally shadow_tally;
extern sdbi_stack shadow_stack; /* all that may be the running thread's */

void shadow_setup(void);
bool shadow_has_room_for_flat(void);
void shadow_begin_slice(void);

static inline uint16_t page_bit(uint64_t address)
{
    return (uint16_t)(1U << page_in_chunk(address));
}

struct shadow *shadow_study(uint64_t address);

/* The owners of the address's page are filled in, if that is an image's. */
static inline struct shadow *shadow_reach(uint64_t address)
{
    struct shadow *shadow = (struct shadow *)chunks_find(&shadows, address);
    return shadow != NULL && (shadow->studied_pages & page_bit(address)) ? shadow
                                                                         : shadow_study(address);
}

/* Puts the address's page in use. For the tally's sheet, it also fills the map's slot. */
void shadow_use_page(struct shadow *shadow, bool is_inside, size_t sheet, uint64_t address);

/* An item must be active while it owns anything, so that a flush finds its counts. */
void shadow_activate(struct item *item);

static inline struct item *shadow_item(uint32_t owner, bool is_inside)
{
    return is_inside && items[owner]->kind == ITEM_HEAP ? items_of_allocator() : items[owner];
}

/* Whether the allocator's accesses to that page are sure to be its own work. */
static inline bool shadow_is_allocators(const struct shadow *shadow, uint64_t address)
{
    return !(shadow->image_pages & page_bit(address)) &&
           ((address | (PAGE_BYTES - 1)) < shadow_stack.start ||
            address - address % PAGE_BYTES >= shadow_stack.end);
}

/* The variable at a byte of a granule with SEVERAL_OWNERS. The last few are kept here. */
enum {
    BYTES_CACHED = 1024,
};

extern struct cached_byte {
    uint64_t address;
    struct item *item;
} shadow_bytes[BYTES_CACHED];

struct item *shadow_item_of_byte(uint64_t address);

/* Sends the ledger what a counter has lost by overflowing. */
void shadow_carry(bool is_inside, uint64_t address, size_t event);

/* For a granule with no owner. */
static inline void shadow_add(struct shadow *shadow, bool is_inside, uint64_t address, size_t event,
                              uint16_t amount)
{
    const struct sheets *side = &shadow->sides[is_inside];
    if (!(side->used_pages[event / 2] & page_bit(address)))
        shadow_use_page(shadow, is_inside, event / 2, address);
    uint16_t *count = &side->list[event / 2][granule_in_chunk(address)].counts[event % 2];
    if (__builtin_add_overflow(*count, amount, count))
        shadow_carry(is_inside, address, event);
}

/* For a granule that is about to change hands: `pair` has its accesses outside the allocator. */
static inline void shadow_settle(struct shadow *shadow, uint64_t address, uint32_t owner,
                                 union pair pair)
{
    for (size_t event = 0; event < 2; event++) {
        if (owner != NO_OWNER)
            items[owner]->counts[event] += pair.counts[event];
        else if (pair.counts[event] != 0)
            shadow_add(shadow, false, address, event, pair.counts[event]);
    }
}

/* Gives whole granules to the item. */
void shadow_put_block(uint64_t start, uint64_t end, const struct item *item);

/* Whether the counters take so much memory that a flush is due. */
bool shadow_is_full(void);

/* Sends the ledger these chunks' counts and blocks, and forgets them. */
void shadow_flush(uint64_t start, uint64_t end);

/* Also sends the counts of items. */
void shadow_flush_all(void);

#endif
