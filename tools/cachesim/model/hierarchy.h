/* Trees of LRU caches, simulated either for certain or from a cold start.
 *
 * A slice knows only the newest lines of each set: those that it has touched itself. An access
 * that finds its line there has hit, and one that does not find it in a full set has missed. Any
 * other is unsure, and is logged. Since it may or may not go on to the levels below, their sets
 * for it are logged and forgotten first. At its end the slice logs all that it knows. Replayed
 * on the caches as the earlier slices left them, the log gives the other misses and the new state.
 */
#ifndef CACHESIM_HIERARCHY_H
#define CACHESIM_HIERARCHY_H

#include "plugged.h"
#include "private_set.h"
#include "record.h"

enum {
    LEVELS_MAX = 512,
    BELOW_MAX = 64,
    LOG_BATCH = 2048,
    CORES_MAX = 64,
    GRANULE_SIZES = 3, /* 16, 32 and 64 bytes */
    LISTENERS_MAX = 4,
    NOTE_MAX_BYTES = 1 << 14,
};

/* A row's columns: the accesses of each kind, whether the log names the row, and then each
 * level's misses of each kind. With -cores, the coherent levels' own two follow. */
enum {
    COLUMN_LOGGED = KINDS,
    FIRST_MISS_COLUMN,
};

enum coherence_event {
    INVALIDATIONS,
    COHERENCE_MISSES,
    COHERENCE_EVENTS,
};

/* cores.c writes and explains those from LOG_CORE to LOG_WRITES. */
enum log_kind {
    LOG_ACCESS,
    LOG_THREADS, /* the process has several; this is for the report alone */
    LOG_CORE,
    LOG_FILL,
    LOG_UNSURE,
    LOG_KNOWN,
    LOG_WRITES,
    LOG_NOTE, /* `level` is a listener, and `pc` the size of its note in the entries that follow */
    LOG_DIGEST, /* `address` is the lane's digest */
    LOG_STEP,   /* of the detailed model; `level` is an operation */
};

/* Stored parts hold these. */
struct log_entry {
    struct record record;
    uint16_t level;
    uint8_t lines : 2; /* bit 0 for the access's first line, and bit 1 for its second */
    uint8_t kind : 6;
    bool may_miss; /* or else it only puts those lines in order */
};

/* A level that each of several cores has for itself. */
struct private_level {
    uint8_t *sets; /* core by core; NULL for any other level */
    size_t set_bytes, core_bytes;
    /* By a line's number modulo `holder_count`: a bit for each core that may hold such a line. The
     * count is that of sets times a power of two, so two lines of a set have the same holders if
     * they agree in the bits of `like_mask`. */
    uint64_t *holders, holder_count, like_mask;
    struct private_set_methods methods;
};

struct level {
    uint64_t *tags; /* each set from newest to oldest: a line's number plus one, or 0 */
    uint64_t sets;
    uint32_t ways, line_shift;
    set_toucher *touch;
    size_t number;
    struct plugged_cache *plugged; /* in place of the tags */
    struct private_level per_core; /* likewise */
    size_t coherence_column;       /* the first of its two, or 0 if writes do not invalidate it */
    struct level *below[BELOW_MAX];
    size_t below_count;
};

enum side {
    SIDE_INSTRUCTIONS,
    SIDE_DATA,
    SIDES,
};

/* In a slice, superdbi simulates the first levels, and their tags lie unused. */
struct tree {
    struct level *first_levels[SIDES];
    unsigned size_limit; /* longer accesses are cut to this */
};

/* The coherent levels of all trees with one size limit. A granule is an aligned piece of memory of
 * that size, and so lies in one line of each. */
struct coherent_levels {
    unsigned granule_shift;
    size_t cache; /* whose LRU has granules for lines, and notes their writes */
    struct level *list[LEVELS_MAX];
    size_t count;
};

/* Charges events to something other than their place. Any member may be NULL. */
struct listener {
    /* For each event other than an access, in the slice or in the reduce. */
    void (*charge)(const struct record *record, size_t column);

    /* The next entry of the log may make the reduce charge this record. */
    void (*before_log)(const struct record *record);

    /* In the reduce: a note from hierarchy_note, in order with the charges. */
    void (*replay)(const void *note, size_t size);
};

struct hierarchy {
    struct level *levels[LEVELS_MAX];
    struct tree trees[LEVELS_MAX / SIDES];
    size_t level_count, tree_count;
    struct level *caches[LEVELS_MAX]; /* the first levels, by the numbers that misses give */
    size_t cache_count;
    uint64_t **rows; /* the columns, by place */

    bool has_threads;               /* by a log that has been replayed */
    size_t core_count;              /* 0 without -cores */
    size_t core;                    /* the one that runs */
    uint64_t cores_run;             /* a bit for each that has run since the cold start */
    uint64_t *core_rows[CORES_MAX]; /* with several cores: the columns, for all places together */
    size_t coherence_columns;
    struct coherent_levels coherent[GRANULE_SIZES];
    size_t granule_size_count;
    outcome replayed;             /* what the LOG_FILLs since the last LOG_UNSURE have found */
    struct log_entry open_writes; /* the last LOG_WRITES, less the entries that have come since */

    const struct listener *listeners[LISTENERS_MAX];
    size_t listener_count;
    size_t extra_columns;       /* of the detailed model and of add-ons; they come last */
    const sdbi_miss *batch_end; /* hierarchy_run may look ahead up to here, if it is not NULL */

    /* The detailed model's: replays the LOG_STEPs that come next, and returns how many. */
    size_t (*replay_steps)(void *stepper, const struct log_entry *first,
                           const struct log_entry *end);
    void *stepper;

    uint64_t digest; /* of the geometries */
    bool logs_digest;

    bool is_cold;
    void (*write_log)(const void *bytes, size_t size);
    _Alignas(uint64_t) struct log_entry log[LOG_BATCH];
    size_t log_count;
};

/* It has columns, and no lines. */
struct level *hierarchy_add_empty_level(struct hierarchy *h, sdbi_cache_geometry geometry);

/* `plugged` may be NULL. */
struct level *hierarchy_add_level(struct hierarchy *h, sdbi_cache_geometry geometry,
                                  struct plugged_cache *plugged);

static inline size_t level_column(const struct level *level, sdbi_cache_kind kind)
{
    return FIRST_MISS_COLUMN + KINDS * level->number + kind;
}

static inline size_t hierarchy_columns(const struct hierarchy *h)
{
    return FIRST_MISS_COLUMN + KINDS * h->level_count + h->coherence_columns + h->extra_columns;
}

static inline bool has_several_cores(const struct hierarchy *h)
{
    return h->core_count > 1;
}

static inline bool is_private(const struct level *level)
{
    return level->per_core.sets != NULL;
}

static inline uint64_t *row_of(const struct hierarchy *h, const struct record *record)
{
    return h->rows[record_place(record)];
}

static inline void tell_listeners(const struct hierarchy *h, const struct record *record,
                                  size_t column)
{
    for (size_t i = 0; i < h->listener_count; i++) {
        if (h->listeners[i]->charge != NULL)
            h->listeners[i]->charge(record, column);
    }
}

/* Call it before logging an entry for which the reduce may count an event. */
static inline void prepare_to_log(const struct hierarchy *h, const struct record *record)
{
    row_of(h, record)[COLUMN_LOGGED] = 1;
    for (size_t i = 0; i < h->listener_count; i++) {
        if (h->listeners[i]->before_log != NULL)
            h->listeners[i]->before_log(record);
    }
}

static inline void count_event(const struct hierarchy *h, const struct record *record,
                               size_t column)
{
    row_of(h, record)[column]++;
    if (has_several_cores(h))
        h->core_rows[h->core][column]++;
    tell_listeners(h, record, column);
}

static inline uint64_t first_line(const struct level *level, const struct record *record)
{
    return record->address >> level->line_shift;
}

static inline uint64_t last_line(const struct level *level, const struct record *record)
{
    return (record->address + record_size(record) - 1) >> level->line_shift;
}

/* Takes misses of first levels, labelled by record_what, down their trees. Counts those that are
 * sure; unless the start was cold, all are. */
void hierarchy_run(struct hierarchy *h, const sdbi_miss *misses, size_t count);

void hierarchy_start_cold(struct hierarchy *h);

/* The first levels' tags must have been filled in. */
void hierarchy_finish_log(struct hierarchy *h);

/* The next four are for cores.c. This one counts a miss, and takes it to the levels below. */
void hierarchy_miss(struct hierarchy *h, const struct level *level, const struct record *record);

/* For an access that may or may not go on below `above`. */
void hierarchy_forget_below(struct hierarchy *h, const struct level *above,
                            const struct record *record);

void hierarchy_flush_log(struct hierarchy *h);

/* Returns room for `count` entries, up to LOG_BATCH. */
static inline struct log_entry *hierarchy_extend_log(struct hierarchy *h, size_t count)
{
    if (h->log_count + count > LOG_BATCH)
        hierarchy_flush_log(h);
    h->log_count += count;
    return &h->log[h->log_count - count];
}

/* Returns aligned room in the log for a note of up to NOTE_MAX_BYTES, under -sp 0 too. */
void *hierarchy_note(struct hierarchy *h, const struct listener *listener, size_t size);

/* For a hierarchy that has replayed the logs of all earlier slices. Returns how many entries it
 * has taken: all, but for a note that is not yet whole. */
size_t hierarchy_replay(struct hierarchy *h, const struct log_entry *entries, size_t count);

#endif
