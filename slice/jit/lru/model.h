/* The contents of the LRUs, shared by the files of this folder.
 *
 * Sets are not kept in order. Each way points to an entry with its line's stamp, the time of its
 * last use, and a miss evicts the oldest. That entry is the line's slot in the LRU's table, which
 * translated code can find from the address alone. A line whose slot has been taken is a stray, and
 * has its entry in its way's home.
 *
 * A slot's tag is the line's address if all the LRU's caches hold the line. Otherwise it has one of
 * the two lowest bits of the line's number flipped, so that no address of that slot matches it.
 * In an LRU that notes writes, the tag of a line that has not been written also has CLEAN. Only the
 * test of a read overlooks that bit.
 */
#ifndef LRU_MODEL_H
#define LRU_MODEL_H

#include "slice/jit/lru/lru.h"

#define CLEAN ((uint64_t)1 << 63)

enum slot_state {
    SLOT_HELD,
    SLOT_RETIRED, /* some cache may still keep its stamp there */
    SLOT_VACANT,  /* or 3 */
};

struct lru_cache {
    uint64_t sets, ways;
    struct lru_entry **entries; /* by way */
    struct lru_entry *homes;    /* by way; the stamp is 0 unless a stray lives there */
    uint32_t *strays;           /* by set */
    struct lru_cache *next;     /* of the same LRU */
    uint16_t number;
};

struct lru_model {
    struct lru_entry *table;
    uint64_t line_bytes, scatter;
    uint64_t clean; /* CLEAN if it notes writes, or else 0 */
    unsigned line_shift;
    bool may_hold_lines; /* not while all its sites bypass it */
    struct lru_cache *caches;
    uint64_t collisions, patience; /* hits on strays, and how many are borne */
};

enum {
    MISSES_IN_A_BATCH = 512,
};

extern __attribute__((visibility("hidden"))) struct lru_state {
    uint8_t *arena;            /* of the cache that is attached */
    void (*call_engine)(void); /* takes EXIT_LRU */
    sdbi_miss *next_miss;
    struct lru_model models[LRUS_MAX];
    struct lru_cache caches[LRU_CACHES_MAX];
    sdbi_miss misses[MISSES_IN_A_BATCH];
} lru_state;

/* What a stub has on its stack. */
struct lru_frame {
    uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax;
    const uint8_t *caller;
    uint64_t site, address, clock;
};

/* misses.c. These run with the program's vector registers and thread pointer. */
void lru_touch_sites(struct lru_frame *frame);
void lru_bypass_site(struct lru_frame *frame);
void lru_touch_repetitions(struct lru_frame *frame);

/* Makes a stray of the line that has the slot, if any, and vacates that. */
void lru_vacate(const struct lru_model *model, struct lru_entry *slot);

/* stubs.c */
void stubs_write(struct cache *cache);

static inline bool has_set_mask(const struct lru_cache *cache)
{
    return (cache->sets & (cache->sets - 1)) == 0;
}

static inline size_t find_slot(const struct lru_model *model, guest_addr line)
{
    const uint64_t number = line >> model->line_shift;
    return (number + (number >> LRU_SLOT_BITS) * model->scatter) % LRU_SLOTS;
}

static inline uint64_t state_of_slot(const struct lru_model *model, const struct lru_entry *slot)
{
    return ((slot->tag >> model->line_shift) ^ (uint64_t)(slot - model->table)) % 4;
}

static inline guest_addr line_in_slot(const struct lru_model *model, const struct lru_entry *slot)
{
    return (slot->tag & ~model->clean) ^ state_of_slot(model, slot) * model->line_bytes;
}

/* For when one cache gives up the slot's line, which this returns. */
static inline guest_addr leave_slot(const struct lru_model *model, struct lru_entry *slot)
{
    const enum slot_state state = model->caches->next != NULL ? SLOT_RETIRED : SLOT_VACANT;
    const guest_addr line = line_in_slot(model, slot);
    slot->tag = line ^ state * model->line_bytes;
    return line;
}

#endif
