#include "counts.h"

#include "../base/notes.h"
#include "flat.h"
#include "shadow.h"

enum {
    CHARGES_MAX = 128,
    STEPS_MAX = 1024,
    PAIRS_MAX = 8192,
    SMALL_BLOCK_GRANULES = 128,
};

/* An entry into an allocator, or a return from it with a small block or with none. */
struct step {
    const sdbi_miss *next; /* the first miss after it */
    struct shadow *shadow;
    uint64_t start;
    uint32_t owner;
    uint16_t granules;
    bool is_inside;
};

/* `pairs` has what the blocks' granules had counted when they changed hands. */
static struct {
    size_t steps_taken, steps_added, pairs_taken, pairs_added;
    struct step steps[STEPS_MAX];
    union pair pairs[PAIRS_MAX];
} queue;

/* Misses are charged many at a time, so that the host can fetch their counters side by side. */
static struct {
    size_t count;
    struct charge {
        uint64_t address;
        struct shadow *shadow;
        uint8_t event;
        bool is_inside;
    } list[CHARGES_MAX];
} charges;

static bool misses_are_inside;
static struct note for_logged_misses; /* the last that was sent */

static bool accesses_are_inside(void)
{
    return shadow_tally.map == shadow_maps[true];
}

/* Returns NULL if only the ledger knows. */
static inline struct item *find_item(const struct shadow *shadow, uint64_t address, bool is_inside)
{
    if (is_inside && shadow_is_allocators(shadow, address))
        return items_of_allocator();
    const uint32_t owner = chunk_owner(&shadow->chunk, address);
    if (owner == NO_OWNER)
        return NULL;
    return owner == SEVERAL_OWNERS ? shadow_item_of_byte(address) : shadow_item(owner, is_inside);
}

static void prepare_charge(struct charge *charge)
{
    const uint64_t address = charge->address;
    charge->shadow = shadow_reach(address);
    const uint32_t *owners = charge->shadow->chunk.owner_lists[page_in_chunk(address)];
    const union pair *pairs = charge->shadow->sides[charge->is_inside].list[charge->event / 2];
    __builtin_prefetch(owners != NULL  ? (const void *)&owners[granule_in_page(address)]
                       : pairs != NULL ? (const void *)&pairs[granule_in_chunk(address)]
                                       : charge);
}

static void take_charges(void)
{
    for (size_t i = 0; i < charges.count; i++)
        prepare_charge(&charges.list[i]);
    for (const struct charge *each = charges.list; each < charges.list + charges.count; each++) {
        struct item *item = find_item(each->shadow, each->address, each->is_inside);
        if (item != NULL)
            item->counts[each->event]++;
        else
            shadow_add(each->shadow, each->is_inside, each->address, each->event, 1);
    }
    charges.count = 0;
}

static void take_step(const struct step *step)
{
    misses_are_inside = step->is_inside;
    if (step->granules == 0)
        return;
    take_charges();
    uint32_t *owners = step->shadow->chunk.owner_lists[page_in_chunk(step->start)];
    if (owners == NULL)
        owners = chunk_list_owners(&step->shadow->chunk, page_in_chunk(step->start));
    owners += granule_in_page(step->start);
    const union pair *pairs = &queue.pairs[queue.pairs_taken];
    for (size_t i = 0; i < step->granules; i++) {
        shadow_settle(step->shadow, step->start + i * GRANULE_BYTES, owners[i], pairs[i]);
        owners[i] = step->owner;
    }
    queue.pairs_taken += step->granules;
}

static void empty_queue(void)
{
    queue.steps_taken = queue.steps_added = queue.pairs_taken = queue.pairs_added = 0;
}

const sdbi_miss *counts_advance(const sdbi_miss *next, const sdbi_miss *end)
{
    for (; queue.steps_taken < queue.steps_added; queue.steps_taken++) {
        const struct step *step = &queue.steps[queue.steps_taken];
        if (step->next > next)
            return MIN(step->next, end);
        take_step(step);
    }
    empty_queue();
    return end;
}

/* Has the misses catch up with the accesses. */
static void catch_up(void)
{
    sdbi_deliver_misses();
    while (queue.steps_taken < queue.steps_added)
        take_step(&queue.steps[queue.steps_taken++]);
    empty_queue();
    take_charges();
}

void counts_flush(void)
{
    catch_up();
    shadow_flush_all();
}

void counts_flush_range(uint64_t start, uint64_t end)
{
    catch_up();
    shadow_flush(start, end);
}

static __attribute__((noinline)) void step_at_once(bool is_inside, struct block block,
                                                   struct item *item)
{
    catch_up();
    if (shadow_is_full())
        shadow_flush_all();
    misses_are_inside = is_inside;
    if (block.start == block.end)
        return;
    shadow_activate(item);
    shadow_put_block(block.start, block.end, item);
}

void counts_enter_allocator(const sdbi_miss *next)
{
    if (queue.steps_added < STEPS_MAX)
        queue.steps[queue.steps_added++] = (struct step){next, .is_inside = true};
    else
        step_at_once(true, (struct block){0}, NULL);
    shadow_tally.map = shadow_maps[true];
}

static void take_accesses(const struct shadow *shadow, uint64_t start, size_t granules)
{
    const struct sheets *side = &shadow->sides[false];
    union pair *taken = &queue.pairs[queue.pairs_added];
    union pair *pairs = side->used_pages[TALLY_SHEET] & page_bit(start)
                            ? &side->list[TALLY_SHEET][granule_in_chunk(start)]
                            : NULL;
    for (size_t i = 0; i < granules; i++) {
        taken[i].both = pairs != NULL ? ~pairs[i].both : 0;
        if (pairs != NULL)
            pairs[i].both = UNTOUCHED;
    }
    queue.pairs_added += granules;
}

/* An image's memory stays its variables', even if an allocator deals it out. */
void counts_leave_allocator(const sdbi_miss *next, struct block block, struct item *item)
{
    struct shadow *shadow = block.start < block.end ? shadow_reach(block.start) : NULL;
    if (shadow == NULL || (shadow->image_pages & page_bit(block.start)))
        block = (struct block){0};
    const size_t granules = (block.end - block.start) / GRANULE_BYTES;
    if (granules > MIN(SMALL_BLOCK_GRANULES, PAGE_GRANULES - granule_in_page(block.start)) ||
        queue.steps_added == STEPS_MAX || queue.pairs_added + granules > PAIRS_MAX) {
        step_at_once(false, block, item);
    } else if (granules == 0) {
        queue.steps[queue.steps_added++] = (struct step){.next = next};
    } else {
        if (!item->is_active)
            shadow_activate(item);
        take_accesses(shadow, block.start, granules);
        queue.steps[queue.steps_added++] =
            (struct step){next, shadow, block.start, item->number, (uint16_t)granules, false};
    }
    shadow_tally.map = shadow_maps[false];
}

void counts_charge(uint64_t address, size_t event)
{
    charges.list[charges.count] = (struct charge){address, NULL, (uint8_t)event, misses_are_inside};
    if (++charges.count == CHARGES_MAX)
        take_charges();
}

void counts_before_log(uint64_t address)
{
    struct item *item = find_item(shadow_reach(address), address, misses_are_inside);
    const struct note note = {NOTE_MISSES, .is_inside = misses_are_inside,
                              .item = item != NULL ? notes_name(item) : NO_OWNER};
    if (note.item != for_logged_misses.item || note.is_inside != for_logged_misses.is_inside)
        notes_send(for_logged_misses = note, NULL, 0);
}

/* For accesses that no counter can take. */
static void charge_accesses(uint64_t address, size_t event, uint64_t amount)
{
    catch_up();
    struct item *item = find_item(shadow_reach(address), address, accesses_are_inside());
    if (item != NULL)
        item->counts[event] += amount;
    else
        notes_send((struct note){NOTE_COUNT, (uint8_t)event, accesses_are_inside(),
                                 .address = address, .amount = amount},
                   NULL, 0);
}

static __attribute__((target("general-regs-only"))) uint64_t
count_quickly(uint64_t address, size_t event, uint64_t times, uint64_t step)
{
    const sdbi_tally_map *map = shadow_tally.map;
    uint64_t left = times;
    for (uint64_t own; left > 0; left -= own, address += own * step) {
        const size_t slot = address / CHUNK_BYTES % SDBI_TALLY_SLOTS;
        const struct cached_byte *byte = &shadow_bytes[address % BYTES_CACHED];
        if (address - map->starts[slot] >= CHUNK_BYTES)
            break;
        uint16_t *counter = &map->counters[slot][address / GRANULE_BYTES % CHUNK_GRANULES][event];
        own = MIN(left, ((~address % GRANULE_BYTES) >> __builtin_ctzll(step)) + 1);
        if (*counter >= own) {
            *counter -= own;
        } else if (byte->address == address && byte->item != NULL) {
            byte->item->counts[event]++;
            own = 1;
        } else {
            break;
        }
    }
    return times - left;
}

static void count_one(uint64_t address, size_t event)
{
    if (shadow_is_full())
        counts_flush();
    struct shadow *shadow = shadow_reach(address);
    shadow_use_page(shadow, accesses_are_inside(), TALLY_SHEET, address);
    union pair *pairs = shadow->sides[accesses_are_inside()].list[TALLY_SHEET];
    uint16_t *counter = &pairs[granule_in_chunk(address)].counts[event];
    if (*counter > 0) {
        --*counter;
    } else if (chunk_owner(&shadow->chunk, address) == SEVERAL_OWNERS) {
        shadow_item_of_byte(address)->counts[event]++;
    } else {
        *counter = UINT16_MAX;
        charge_accesses(address, event, UINT16_MAX + 1);
    }
}

static void count(uint64_t address, size_t event, int64_t times, uint64_t step)
{
    if (times < 0)
        charge_accesses(address, event, (uint64_t)times);
    for (uint64_t done; times > 0; times -= (int64_t)done, address += done * step) {
        count_one(address, event);
        done = 1 + count_quickly(address + step, event, (uint64_t)times - 1, step);
    }
}

void counts_setup(void)
{
    shadow_setup();
    shadow_tally = (sdbi_tally){shadow_maps[false], count, count_quickly,
                                .is_flat = shadow_has_room_for_flat()};
    sdbi_use_tally(&shadow_tally);
}

void counts_heed_claims(void)
{
    if (!shadow_tally.is_flat || !flat_has_conflict())
        return;
    counts_flush();
    shadow_tally.is_flat = false;
    sdbi_reinstrument();
}

void counts_begin_turn(sdbi_stack stack)
{
    shadow_stack = stack;
    shadow_tally.map = shadow_maps[false];
    misses_are_inside = false;
}

void counts_begin_slice(void)
{
    empty_queue();
    charges.count = 0;
    shadow_begin_slice();
    for_logged_misses = (struct note){0};
}
