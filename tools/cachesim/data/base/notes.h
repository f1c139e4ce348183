/* What a slice tells the ledger, in order with the misses that it leaves to `reduce`. Stored parts
 * hold these. Items go by their numbers in the slice's lane. */
#ifndef DATA_NOTES_H
#define DATA_NOTES_H

#include "../../model/hierarchy.h"
#include "call.h"

enum note_kind {
    NOTE_ITEM,   /* the item's key follows */
    NOTE_BEGIN,  /* of a part: `address` is its position */
    NOTE_END,    /* `amount` is its instructions */
    NOTE_TURN,   /* a struct turn follows */
    NOTE_EXIT,   /* of thread `amount` */
    NOTE_SUMS,   /* the item's counts follow */
    NOTE_COUNT,  /* `amount` of `event`, at `address` */
    NOTE_PAGE,   /* struct granule_counts follow, for the pair of `event`, from `address` on */
    NOTE_OWNERS, /* struct owner_runs follow, for the chunk at `address` */
    NOTE_MISSES, /* those logged from here on are the item's; or with none, they go by address */
    NOTE_MAP,    /* `amount` bytes at `address` are the item's; or with none, they are unmapped */
    NOTE_BREAK,  /* the heap ends at `address` */
    NOTE_CALL,   /* a struct call follows, which is under way as the turn ends */
    NOTE_STORE,  /* a struct result follows, which has been stored at `address` */

    /* Any call whose slot is at most `address` is over. If this is a return to `amount`, then the
     * struct result that follows may be a block for the item. */
    NOTE_PASSING,
};

struct note {
    uint8_t kind, event;
    bool is_inside; /* an allocator, as far as the slice knows */
    uint32_t item;
    uint64_t address, amount;
};

struct turn {
    uint64_t thread;
    sdbi_stack stack;
    bool is_first_stack;
    bool starts_program;
};

struct granule_count {
    uint16_t granule, counts[2];
};

struct owner_run {
    uint16_t first, count; /* of granules */
    uint32_t item;
};

enum {
    NOTE_MAX_REST = NOTE_MAX_BYTES - sizeof(struct note),
};

void notes_setup(struct hierarchy *h, const struct listener *listener);
void notes_begin_slice(void);

/* Sends the item's name, unless the slice has. Returns its number. */
uint32_t notes_name(struct item *item);

/* Under -sp 0 a note goes straight to the listener. */
void notes_send(struct note note, const void *rest, size_t rest_size);

#endif
