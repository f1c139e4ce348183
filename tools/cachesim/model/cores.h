/* The levels that each of several cores has for itself, and the writes that invalidate their lines.
 *
 * After a cold start, the lines that a slice has touched in a set are newer than all others there.
 * So they come and go just as if the set had been empty, and the slice knows them. The others are
 * left to the reduce, which holds only those. Until the slice's own lines have filled the set once,
 * it logs
 *  - each access to a line that it does not know, which the reduce looks for and takes out, and
 *  - each new peak in the number of its valid lines, for which the reduce evicts the oldest. A way
 *    that an invalidation has emptied is thus filled first, whichever of the two has seen that.
 * It also logs the lines that are written, and the reduce invalidates those that it holds.
 */
#ifndef CACHESIM_CORES_H
#define CACHESIM_CORES_H

#include "hierarchy.h"

enum {
    GRANULES_MAX = UINT8_MAX,
    WRITES_MAX = 512,
};

/* Of successive granules, from one place. Stored parts hold these. */
struct __attribute__((packed, may_alias)) write {
    uint64_t first;
    uint32_t place : 24, count : 8;
};

/* Gives each core a copy of the level, in place of its tags. */
void cores_make_private(const struct hierarchy *h, struct level *level);

/* Has writes of up to `size_limit` bytes invalidate the level's lines. */
void cores_make_coherent(struct hierarchy *h, struct level *level, unsigned size_limit);

static inline struct private_set *cores_find_set(const struct level *level, size_t core,
                                                 uint64_t line)
{
    const struct private_level *own = &level->per_core;
    return (struct private_set *)(own->sets + core * own->core_bytes +
                                  modulo(line, level->sets) * own->set_bytes);
}

static inline uint64_t *holders_of(const struct level *level, uint64_t line)
{
    return &level->per_core.holders[modulo(line, level->per_core.holder_count)];
}

static inline void cores_prefetch(const struct level *level, size_t core, uint64_t line)
{
    const struct private_set *set = cores_find_set(level, core, line);
    __builtin_prefetch(set);
    __builtin_prefetch(&set->tags[level->ways / 2]);
    __builtin_prefetch(&set->tags[level->ways - 1]);
    __builtin_prefetch(holders_of(level, line));
}

/* The rest is for the running core. */

static inline bool cores_may_hold(const struct hierarchy *h, const struct level *level,
                                  uint64_t line)
{
    return *holders_of(level, line) >> h->core & 1;
}

void cores_switch(struct hierarchy *h, size_t core);

/* An access that has missed the level above. */
void cores_access(struct hierarchy *h, const struct level *level, const struct record *record);

/* An access to a first level, whose `filled` lines are new in this turn, and whose `evicted` ones
 * are sure to be absent. */
void cores_fill(struct hierarchy *h, const struct level *level, const struct record *record,
                unsigned filled, unsigned evicted);

/* Puts the lines that a turn has left in one set of a first level in order. Newest comes first. */
void cores_order_set(struct hierarchy *h, const struct level *level, const uint64_t *addresses,
                     size_t count);

/* Invalidates the copies that are known, and leaves others to the reduce. Takes up to WRITES_MAX.
 */
void cores_write(struct hierarchy *h, const struct coherent_levels *levels,
                 const struct write *writes, size_t count);

/* Logs and forgets the line's set. */
void cores_forget(struct hierarchy *h, const struct level *level, uint64_t line);

/* These are parts of their kin in hierarchy.h. */
void cores_start_cold(struct hierarchy *h);
void cores_finish_log(struct hierarchy *h);

/* These return how many further entries they have taken. The second takes what is left of writes
 * that began in the batch before. */
size_t cores_replay(struct hierarchy *h, const struct log_entry *entry,
                    const struct log_entry *end);
size_t cores_replay_writes(struct hierarchy *h, const struct log_entry *entries,
                           const struct log_entry *end);

#endif
