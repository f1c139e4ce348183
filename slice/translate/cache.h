/* The code cache: where translations live, and how they are found, linked and dropped.
 *
 * A block's first translation is its entry for good. Links and lookups lead there and are never
 * undone; to replace the translation, a jump is written over the entry's first bytes.
 */
#ifndef TRANSLATE_CACHE_H
#define TRANSLATE_CACHE_H

#include "slice/emit/emit.h"
#include "slice/jit/context.h"
#include "slice/jit/jit.h"

#include <utarray.h>

/* The tool's buffers follow the code, each at a multiple of this. */
#define BUFFER_STRIDE (16 * MIB)

/* Code is named by its offset in the arena; 0 is none. */
typedef uint32_t code_offset;

struct block {
    guest_addr pc;
    code_offset entry;
    code_offset body;    /* the current translation; 0 once it is dropped */
    code_offset probed;  /* a second one, with room for a probe's test before it */
    code_offset pad;     /* where indirect branches land */
    uint32_t node;       /* in the express code, from 1; or 0 */
    bool flags_live : 1; /* at its start */
    bool redirected : 1;
    uint8_t entry_bytes[JUMP_BYTES]; /* what the jump replaced, if redirected */
};

/* What express code must know of a block, without decoding it again. */
struct outline {
    int32_t reach;                     /* of a direct branch, from the block's end */
    uint16_t bytes, straight_bytes;    /* with and without a branch that ends it */
    uint16_t flags_read, flags_killed; /* read: before the block has killed them */
    uint8_t flow, condition;           /* of the last instruction */
    bool is_plain;                     /* it needs nothing but a count */
    bool is_verbatim;                  /* its straight part can be copied as it is */
};

/* One emitted copy of a block. Its index is also that of its counter. */
struct translation {
    guest_addr pc;
    code_offset code;
    uint32_t first_add;  /* in `adds`, up to the next translation's */
    uint32_t first_span; /* in `spans`, one for each instruction */
    uint8_t length;
    uint8_t counted_from; /* the counter goes up just before this instruction */
    uint16_t origin_back; /* from a piece's pc to that of its block */
    uint16_t deferred;    /* so many of its last adds are sums, which come before a fault */
    struct outline outline;
    float heat; /* its runs, with the older ones counting for less */
};

enum {
    SPAN_MAX_PENDING = (1 << 13) - 1,
    BATCH_BYTES = 1 << 16, /* a buffer is emptied once it holds this much */
};

/* An instruction's code, with its actions; and the records that are written but not yet committed
 * when the instruction itself runs. */
struct span {
    uint16_t bytes;
    uint16_t pending : 13, buffer : 3;
};

/* What each run of a block adds to one of the tool's counters. */
struct block_add {
    uint64_t *counter;
    uint64_t amount;
};

/* What instructions `first` to `last` each add to a variable, done in advance at `placed_at`. */
struct early_add {
    uint64_t address, amount;
    uint32_t translation;
    uint8_t bytes, placed_at, first, last;
};

struct inlined_call {
    code_offset code, end;
    uint64_t routine;
};

/* Code that seldom runs, and that belongs to the instruction whose code holds `site`. */
struct detour {
    code_offset code, site;
};

enum exit_kind {
    EXIT_LINK,        /* a direct branch to code that is not translated */
    EXIT_MISS,        /* an indirect one */
    EXIT_STALE,       /* the program has rewritten the block */
    EXIT_INSTRUCTION, /* `detail` is its flow */
    EXIT_FINISHED,    /* the actions after such an instruction have run */
    EXIT_MARK,        /* `detail` is the mark */
    EXIT_COUNTDOWN,   /* `detail` is the block's length */
    EXIT_PROBE,
    EXIT_SIGNAL,

    /* Services for an action, after which its code goes on. */
    EXIT_CALL,
    EXIT_BATCH,      /* `detail` is the buffer */
    EXIT_XSAVE_SIZE, /* `detail` is the access's shape */
};

struct exit {
    guest_addr pc;
    code_offset branch; /* EXIT_LINK: the displacement to patch; otherwise where to go on; or 0 */
    uint8_t kind;
    uint8_t detail;
    union {
        bool completed;         /* a service's instruction has run */
        bool has_actions_after; /* EXIT_INSTRUCTION */
    };
    bool spoils_flags; /* EXIT_COUNTDOWN, where they are dead */
};

struct cache {
    uint8_t *arena;
    struct jit_context *context;
    struct emitter hot, aside, cold; /* for blocks, detours and stubs */
    uint8_t *leave_stub, *miss_stub, *probe_stub, *signal_stub;
    uint8_t *probe_cold; /* PROBE_COLD_BYTES for the probe's second test */
    uint64_t *counts, *express_counts;
    uint64_t *next_literal;
    uint32_t *lookup; /* by an address's low 32 bits: its pad, as an offset from the miss stub */

    UT_array blocks, translations, exits, adds, spans, early_adds, inlined_calls, detours;
    uint32_t *index; /* open addressing by pc: a block's number plus one */
    size_t index_capacity;
};

enum {
    PROBE_COLD_BYTES = 512,
    EXPRESS_AREA_BYTES = 24 << 20,
};

enum express_area {
    EXPRESS_MAIN,
    EXPRESS_WARM,
    EXPRESS_COLD,
    EXPRESS_PROBED,
    EXPRESS_AREAS,
};

void cache_init(struct cache *cache, void *arena);

/* Forgets everything, counts and records too. */
void cache_clear(struct cache *cache);

/* Whether the longest block might no longer fit. */
bool cache_is_full(const struct cache *cache);

bool cache_holds_code(const struct cache *cache, uint64_t address);

/* Pointers to blocks last until the next cache_add_block. */
struct block *cache_find_block(const struct cache *cache, guest_addr pc);
struct block *cache_add_block(struct cache *cache, guest_addr pc);

/* The site of the detour that holds `code`; otherwise `code` itself. */
code_offset cache_find_site(const struct cache *cache, code_offset code);

/* The translation whose hot code holds `code`, or NULL. */
struct translation *cache_find_translation(const struct cache *cache, code_offset code);

/* Writes a cold stub that leaves the cache with `record`. */
uint8_t *cache_add_exit(struct cache *cache, struct exit record);

/* Aims the branch at the block for `target`, or at an exit that will. */
void cache_link(struct cache *cache, uint8_t *displacement, guest_addr target);

/* Makes lookups of `pc` lead to `pad`, if they lead to `former`. */
void cache_replace_pad(struct cache *cache, guest_addr pc, code_offset former, code_offset pad);

uint8_t *cache_express_area(const struct cache *cache, enum express_area area);
uint8_t *cache_buffer(const struct cache *cache, size_t buffer);

const uint64_t *cache_add_literal(struct cache *cache, uint64_t value);

/* Sends all who enter the block to `target`, which may be the entry itself. */
void cache_redirect(struct cache *cache, struct block *block, const uint8_t *target);

/* Drops the block's translations. The next to enter it leaves the cache. */
void cache_drop(struct cache *cache, struct block *block);

static inline uint8_t *cache_code(const struct cache *cache, code_offset offset)
{
    return cache->arena + offset;
}

static inline code_offset cache_offset(const struct cache *cache, const uint8_t *code)
{
    return (code_offset)(code - cache->arena);
}

#endif
