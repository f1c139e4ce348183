/* An item is what the report has a row for: a variable, a stack, the blocks of one site. */
#ifndef DATA_ITEMS_H
#define DATA_ITEMS_H

#include <superdbi.h>

/* Events go in pairs, for reads and for writes. The first pair is Dr and Dw. */
enum {
    PAIRS = 7,
    EVENTS = 2 * PAIRS,
    NAME_MAX_BYTES = 4096, /* C++'s can be far longer */
};

/* Stored parts hold these. */
enum item_kind {
    ITEM_GLOBAL,
    ITEM_STACK,
    ITEM_HEAP,
    ITEM_MAPPING,
    ITEM_UNKNOWN,
};

struct item_key {
    uint64_t kind;
    uint64_t offset; /* in its image; it tells variables of one name apart */
    char texts[];    /* its name, and its image's path */
};

struct item {
    uint64_t counts[EVENTS]; /* that a slice has not yet sent */
    uint32_t number;         /* from 1, in this lane or reducer */
    uint32_t kind;
    bool is_active;           /* `counts` may have some */
    uint64_t told_in;         /* the last slice that has sent its name */
    uint64_t fixed_counts[2]; /* the slice's accesses by a constant address */
    const struct item_key *key;
    size_t key_size;

    bool is_charged; /* the ledger's `charges` may have some */
    uint64_t charges[EVENTS];
};

/* By number. Items last for good, and equal ones are the same. */
extern struct item **items;
extern uint32_t item_count;

struct item *items_find(const struct item_key *key, size_t size);

/* `image` may be NULL. */
struct item *items_make(enum item_kind kind, const sdbi_image *image, uint64_t offset,
                        const char *format, ...) __attribute__((format(printf, 4, 5)));

/* It takes all that an allocator does, other than to variables and to its thread's stack. */
struct item *items_of_allocator(void);

#endif
