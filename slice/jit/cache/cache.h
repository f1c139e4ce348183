/* The code cache: where translations live, and how they are found, linked and dropped.
 *
 * A block's first translation is its entry for good. Links and lookups lead there and are never
 * undone; to replace the translation, a jump is written over the entry's first bytes.
 */
#ifndef CACHE_CACHE_H
#define CACHE_CACHE_H

#include "slice/jit/cache/context.h"
#include "slice/jit/cache/parameters.h"
#include "slice/plan/block/plan.h"
#include "slice/plan/program/code_map.h"
#include "slice/x86/emit.h"
#include "tools/base/invariant.h"

#include <ucontext.h>
#include <uthash.h>

/* Code is named by its offset in the arena; 0 is none. */
typedef uint32_t code_offset;

struct block {
    guest_addr pc;
    uint32_t tag;   /* see superdbi_tags.h */
    uint32_t older; /* the number, from 1, of the one before it with this pc; or 0 */
    code_offset entry;
    code_offset body;    /* the current translation; 0 once it is dropped */
    code_offset probed;  /* a second translation, with room for a probe before it */
    code_offset pad;     /* where indirect branches land */
    code_offset exit;    /* where its entry leads while it is dropped; 0 until it first is */
    uint32_t node;       /* its number in tier 2, from 1; or 0 */
    bool flags_live : 1; /* at its start */
    bool spans_pages : 1;
    bool redirected : 1;
    bool has_probe : 1;              /* with the current tests, in the tier that it is in */
    uint8_t entry_bytes[JUMP_BYTES]; /* what the jump replaced, if redirected */
};

/* What tier 2 must know of a block, without decoding it again. */
struct block_summary {
    int32_t reach; /* of a direct branch, from the block's end */
    uint32_t taken_tag, next_tag;
    uint32_t first_fetches;            /* from touches_list_first_fetches */
    uint16_t bytes, straight_bytes;    /* with and without a branch that ends it */
    uint16_t flags_read, flags_killed; /* read: before the block has killed them */
    uint16_t registers_used;
    uint16_t code_bytes;     /* the most that tier 1 has written for it in any one area */
    uint8_t flow, condition; /* of the last instruction */
    bool fits_tier2 : 1;
    bool has_actions : 1;
    bool may_reinstrument : 1; /* it calls tool code that can ask for other actions */
    bool is_verbatim : 1;      /* all but its branch can be copied unchanged */
    bool ends_fetched : 1;     /* every LRU for fetches has seen its last byte last */
};

/* One emitted copy of a block. Its index is also that of its counter. */
struct translation {
    guest_addr pc;
    uint32_t tag;
    code_offset code;
    uint32_t first_add;  /* in `adds`, up to the next translation's */
    uint32_t first_span; /* in `spans`, one for each instruction */
    uint32_t plan;       /* in `plans`, if it has actions and fits tier 2 */
    uint8_t length;
    uint8_t counted_from; /* the counter goes up just before this instruction */
    uint16_t origin_back; /* from a piece's pc to that of its block */
    uint16_t deferred;    /* how many of its last adds are deferred sums, not counts */
    struct block_summary summary;
    float heat; /* its runs, with the older ones counting for less */
};

enum {
    SPAN_MAX_PENDING = (1 << 13) - 1,
};

/* The size of an instruction's code, with its actions; and the bytes of records that lie past the
 * stored cursor of `buffer` while the instruction itself runs. */
struct span {
    uint16_t bytes;
    uint16_t pending : 13, buffer : 3;
};

/* What instructions `first` to `last` each add to a variable, done in advance at `placed_at`. */
struct early_add {
    uint64_t address, amount;
    uint32_t translation;
    uint8_t bytes, placed_at, first, last;
};

/* How the program's registers stand from `code` on, where it may fault. See struct spills. */
struct fault_site {
    guest_addr pc;         /* 0 in a block with no actions */
    code_offset code, end; /* of the instruction itself, if that is known */
    uint16_t spilled, pending;
    uint8_t buffer;
    int8_t clock;
    int8_t borrowed; /* up to `end`: the register that is in its slot of `scratch`, if any */
    bool flags_spilled, flags_in_rax;
    bool owes_actions; /* some of the instruction's own are still to come */
    /* A `rep` that only stores or copies, with actions after it, has a second site after those. */
    uint8_t element_bytes; /* 0 in any other, and in that second */
    bool copies, is_after_repeat;
    bool is_one_step; /* of a `rep` that goes as a loop */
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
    EXIT_MISS,        /* an indirect branch whose target is not in the lookup table */
    EXIT_STALE,       /* the program has rewritten the block */
    EXIT_INSTRUCTION, /* `detail` is its flow */
    EXIT_FINISHED,    /* the actions after such an instruction have run */
    EXIT_MARK,        /* `detail` is the mark */
    EXIT_COUNTDOWN,   /* `detail` is the block's length */
    EXIT_HOT,         /* the block has run often in tier 1; `branch` is its code */
    EXIT_SPIN,        /* the awaited spin site has been passed */
    EXIT_PROBE,
    EXIT_HALT, /* the context says which */
    EXIT_SIGNAL,

    /* From here on they are services: the engine works for an action, which then goes on. */
    EXIT_CALL,
    EXIT_CHANGE,     /* `detail` is the instruction's index */
    EXIT_CALLED,     /* a full call has returned, and has left work for the engine */
    EXIT_BATCH,      /* `detail` is the buffer */
    EXIT_LRU,        /* the misses fill their buffer, or a table needs another hash */
    EXIT_XSAVE_SIZE, /* `detail` is the access's shape */
    EXIT_RETAG,      /* it does not go on */
};

struct exit {
    guest_addr pc;
    uint32_t tag;       /* to go on with at that pc; but see exit_tag in the context */
    code_offset branch; /* EXIT_LINK: the displacement to patch; otherwise where to resume; or 0 */
    uint8_t kind;
    uint8_t detail;
    union {
        bool completed;         /* a service's instruction has run */
        bool has_actions_after; /* EXIT_INSTRUCTION */
        bool leaves_tier2;      /* EXIT_COUNTDOWN */
    };
    union {
        bool spoils_flags; /* EXIT_COUNTDOWN: the test has changed the flags, which were dead */
        int8_t cursor;     /* EXIT_BATCH: the register that gets the new cursor, or NO_REGISTER */
    };
};

/* The copies of the tool's routines, which actions/copies.c writes. They do not count as the
 * cache's code: a fault there is the tool's, and an interruption waits until the routine has
 * returned. */
struct copies {
    struct emitter code, stubs;
    UT_array routines, instructions, edges;
    const uint8_t *ways_out[2]; /* before and after the vectors have been saved */
    const uint64_t *switches;   /* a counter */
    bool are_barred;            /* calls must go by way of the engine */
};

struct cache {
    uint8_t *arena;
    struct jit_context *context;
    struct emitter hot, aside, cold; /* for blocks, detours and stubs */
    uint8_t *leave_stub, *miss_stub, *probe_stub, *halt_stub, *signal_stub;
    uint8_t *touch_stubs, *bypass_stub, *repetition_stub, *service_stub; /* see lru/lru.h */
    uint8_t *tally_stub;                                                 /* see lru/tally.h */
    bool frees_lists;   /* when it is cleared, since memory has been short */
    bool keeps_clock;   /* lookups have the LRUs' clock in LOOKUP_CLOCK */
    bool links_nothing; /* all ways out of the code being written lead to the engine */
    bool looks_up_tags; /* tags pass indirect branches; pads must then check their targets */
    uint64_t *counts, *tier2_counts;
    uint64_t *next_literal;
    uint32_t *lookup; /* by cache_lookup_slot: a pad, as an offset from the miss stub */

    UT_array blocks, translations, exits, adds, spans, early_adds, inlined_calls, detours;
    UT_array plans;          /* bytes, from plan_save */
    UT_array fault_sites[2]; /* of tier 1 and of tier 2, in order; only in a direct run */
    struct copies copies;
    uint32_t *index; /* open addressing by pc: a key, and the newest block's number plus one */
    size_t index_capacity;
    struct code_page *pages;            /* by address */
    struct dormant_page *dormant_pages; /* by fingerprint */
};

enum {
    PROBE_HOT_BYTES = 128,
    PROBE_COLD_BYTES = 512,
    TIER2_AREA_BYTES = 40 << 20,
    COPIES_AREA_BYTES = 8 << 20, /* for their code, and as much behind that for their stubs */
};

enum tier2_area {
    TIER2_MAIN,
    TIER2_WARM,  /* edges, pads and rings that lie out of line */
    TIER2_ASIDE, /* the detours of actions */
    TIER2_COLD,  /* edges from and to tier 1 */
    TIER2_STUBS,
    TIER2_DATA,
    TIER2_PROBED,
    TIER2_AREAS,
};

void cache_init(struct cache *cache, void *arena, bool keeps_clock);

/* Forgets everything, counts and records too. */
void cache_clear(struct cache *cache);

/* Whether the longest block might no longer fit. The areas grow here, if they can. */
bool cache_is_full(const struct cache *cache);

/* The arena is only reserved, so each area's first `bytes` must be asked for before their use. */
void cache_provide(const void *area, uint64_t bytes);

/* The same for the areas of tier 1, before each instruction that has actions. */
void cache_provide_ahead(const struct cache *cache);

/* For a fault in translated code. If a lookup has met a part of its table that is not mapped, sends
 * it to the miss stub, and returns true. */
bool cache_catch_lookup(const struct cache *cache, greg_t *registers);

bool cache_holds_code(const struct cache *cache, uint64_t address);

/* Pointers to blocks last until the next cache_add_block. */
struct block *cache_find_block(const struct cache *cache, guest_addr pc, uint32_t tag);
struct block *cache_add_block(struct cache *cache, guest_addr pc, uint32_t tag);

/* Declares `block`, and points it at those of all tags. */
#define EACH_BLOCK_AT(block, cache, pc)                                          \
    for (struct block * (block) = cache_find_newest(cache, pc); (block) != NULL; \
         (block) = cache_find_older(cache, block))
struct block *cache_find_newest(const struct cache *cache, guest_addr pc);
struct block *cache_find_older(const struct cache *cache, const struct block *block);

/* The site of the detour that holds `code`; otherwise `code` itself. */
code_offset cache_find_site(const struct cache *cache, code_offset code);

/* The translation whose hot code holds `code`, or NULL. */
struct translation *cache_find_translation(const struct cache *cache, code_offset code);

/* That of the block's `body`. */
struct translation *cache_translation_of(const struct cache *cache, const struct block *block);

/* Writes a cold stub that leaves the cache with `record`. */
uint8_t *cache_add_exit(struct cache *cache, struct exit record);

/* Writes a jump to such a stub into the hot code. The engine can resume just behind the jump. */
void cache_emit_exit(struct cache *cache, struct exit record);

/* The same for an event. If that is on offer, control goes on behind the jump with no exit. */
void cache_emit_event(struct cache *cache, struct exit record, enum event_kind kind);

/* Aims the branch at the block for `target`, or at an exit that will link it later. */
void cache_link(struct cache *cache, uint8_t *displacement, guest_addr target, uint32_t tag);

/* Tags of one address never share a slot. */
static inline uint32_t cache_lookup_slot(guest_addr pc, uint32_t tag)
{
    return (uint32_t)pc + tag * 0x9e3779b1U;
}

/* These make lookups of `pc` lead to `pad`: the first unless a return there is awaited, and the
 * second only if they lead to `former`. */
void cache_set_pad(struct cache *cache, guest_addr pc, uint32_t tag, code_offset pad);
void cache_replace_pad(struct cache *cache, const struct block *block, code_offset former,
                       code_offset pad);

/* Makes lookups of `pc` leave the cache, with any tag. */
void cache_clear_pad(struct cache *cache, guest_addr pc);

uint8_t *cache_tier2_area(const struct cache *cache, enum tier2_area area);

/* The first ends where the lookup table starts, and the others lie below it. */
struct lru_entry *cache_lru_table(const struct cache *cache, size_t lru);

/* Both are within reach of rip. */
void *cache_add_data(struct cache *cache, size_t bytes);
uint8_t *cache_copies_area(const struct cache *cache);

const uint64_t *cache_add_literal(struct cache *cache, uint64_t value);

/* Patches the block's entry to jump to `target`. If `target` is the entry, undoes the patch. */
void cache_redirect(struct cache *cache, struct block *block, const uint8_t *target);

/* Drops the block's translations. Entering it then leaves the cache. */
void cache_drop(struct cache *cache, struct block *block);

/* code_pages.c */

/* What becomes of the blocks of a file's page that has changed. */
enum keeping {
    KEEP_NOTHING,
    KEEP_DORMANT,
    KEEP_UNREACHABLE, /* the same; but if no code has taken the page's place, they are spared */
};

/* Notes that the block's translation depends on the program's bytes up to `end`. */
void code_pages_note_block(struct cache *cache, const struct code_map *map, struct block *block,
                           guest_addr end);

/* These return how many blocks they have dropped or revived. The first looks at `range` alone. */
uint64_t code_pages_drop_changed(struct cache *cache, const struct code_map *map,
                                 struct range range, enum keeping keeping);
uint64_t code_pages_drop_spared(struct cache *cache);
uint64_t code_pages_revive(struct cache *cache, const struct code_map *map, guest_addr pc);

void code_pages_forget_dormant(struct cache *cache);
void code_pages_forget(struct cache *cache);

static inline uint8_t *cache_code(const struct cache *cache, code_offset offset)
{
    return cache->arena + offset;
}

static inline code_offset cache_offset(const struct cache *cache, const uint8_t *code)
{
    return (code_offset)(code - cache->arena);
}

#endif
