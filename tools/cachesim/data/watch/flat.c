#include "flat.h"

#include "../base/chunks.h"

#include <string.h>
#include <sys/param.h>

enum {
    STACK_GROWTH_BYTES = 1 << 30,
};

static uint32_t claims[SDBI_TALLY_SLOTS]; /* the high half of an address, plus one */
static bool has_conflict;
static uint64_t last_start, end_before_last;

static uint32_t *slot_of(uint64_t address)
{
    return &claims[address / CHUNK_BYTES % SDBI_TALLY_SLOTS];
}

static uint32_t claim_of(uint64_t address)
{
    return (uint32_t)(address >> 32) + 1;
}

bool flat_is_for(uint64_t address)
{
    if (*slot_of(address) == 0)
        *slot_of(address) = claim_of(address);
    return *slot_of(address) == claim_of(address);
}

bool flat_has_conflict(void)
{
    return has_conflict;
}

void flat_claim(uint64_t start, uint64_t end)
{
    for (uint64_t at = start - start % CHUNK_BYTES; at < end && !has_conflict; at += CHUNK_BYTES)
        has_conflict = !flat_is_for(at);
}

/* It has grown from a chunk that is claimed, or from near one. */
void flat_claim_heap(uint64_t end)
{
    for (uint64_t at = end; *slot_of(at) != claim_of(at) && !has_conflict; at -= CHUNK_BYTES)
        has_conflict = !flat_is_for(at);
}

static void claim_mapping(uint64_t start, uint64_t end)
{
    static uint64_t last_end;
    end_before_last = last_end <= start ? last_end : 0;
    last_start = start;
    last_end = end;
    flat_claim(start, end);
}

/* The first thread's stack comes last, and grows with no call. */
void flat_claim_all(void)
{
    memset(claims, 0, sizeof claims);
    has_conflict = false;
    sdbi_each_mapping(claim_mapping);
    flat_claim(last_start - MIN(last_start - end_before_last, STACK_GROWTH_BYTES), last_start);
}
