#include "slice/plan/hooks/returns.h"

#include "tools/sdk/tool.h"

enum {
    SLOTS_HASHED = 1 << 12,
};

struct site {
    uint32_t low_half;
    guest_addr address; /* the latest with that half */
    size_t awaited;
    UT_hash_handle hh;
};

struct returns returns = {.sites.icd.sz = sizeof(guest_addr)};

static struct awaited_return *by_slot;
static struct site *sites;
static uint32_t slot_counts[SLOTS_HASHED]; /* for translated code */

static uint32_t *count_of(guest_addr slot)
{
    return &slot_counts[(slot >> 3 ^ slot >> 15) % SLOTS_HASHED];
}

static struct site *find_site(guest_addr address)
{
    struct site *site;
    uint32_t low_half = (uint32_t)address;
    HASH_FIND(hh, sites, &low_half, sizeof low_half, site);
    return site;
}

static struct site *add_site(guest_addr address)
{
    struct site *site = find_site(address);
    if (site == NULL) {
        site = tool_allocate(sizeof *site);
        site->low_half = (uint32_t)address;
        HASH_ADD(hh, sites, low_half, sizeof site->low_half, site);
    }
    if (site->address != address)
        utarray_push_back(&returns.sites, &address);
    site->address = address;
    return site;
}

struct awaited_return *returns_find(guest_addr slot)
{
    struct awaited_return *found = NULL;
    if (*count_of(slot) != 0)
        HASH_FIND(hh, by_slot, &slot, sizeof slot, found);
    return found;
}

struct awaited_return *returns_take(guest_addr slot, guest_addr address)
{
    struct awaited_return *found = returns_find(slot);
    if (found == NULL || found->address != address)
        return NULL;
    if (found->outer != NULL)
        HASH_ADD(hh, by_slot, slot, sizeof slot, found->outer);
    HASH_DEL(by_slot, found);
    --*count_of(slot);
    find_site(address)->awaited--;
    return found;
}

static void abandon_all(guest_addr slot)
{
    for (struct awaited_return *stale; (stale = returns_find(slot)) != NULL;)
        stale->abandon(returns_take(slot, stale->address));
}

void returns_await(struct awaited_return *awaited)
{
    /* It keeps the table from being freed and made again at every call. */
    static struct awaited_return anchor;
    if (by_slot == NULL)
        HASH_ADD(hh, by_slot, slot, sizeof anchor.slot, &anchor);
    struct awaited_return *outer = returns_find(awaited->slot);
    if (outer != NULL && outer->address != awaited->address) {
        abandon_all(awaited->slot);
        outer = NULL;
    }
    if (outer != NULL)
        HASH_DEL(by_slot, outer);
    awaited->outer = outer;
    HASH_ADD(hh, by_slot, slot, sizeof awaited->slot, awaited);
    ++*count_of(awaited->slot);
    add_site(awaited->address)->awaited++;
    returns.total++;
}

bool returns_are_awaited_at(guest_addr address)
{
    const struct site *site = find_site(address);
    return site != NULL && site->awaited > 0;
}

bool returns_watch_call(const struct instruction *instruction)
{
    return (instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT) &&
           find_site(instruction_end(instruction)) != NULL;
}

uint64_t returns_note_call_quickly(guest_addr stack_pointer)
{
    return *count_of(stack_pointer - sizeof(guest_addr));
}

void returns_note_call(guest_addr stack_pointer)
{
    abandon_all(stack_pointer - sizeof(guest_addr));
}
