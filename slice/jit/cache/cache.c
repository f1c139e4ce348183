#include "slice/jit/cache/cache.h"

#include "slice/jit/cache/sequences.h"
#include "slice/plan/hooks/returns.h"
#include "slice/plan/program/runtime.h"
#include "tools/sdk/lru.h"
#include "tools/sdk/tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

/* The arena. Data and code never share a page: a store near running code empties the pipeline. */
#define COUNTS_START (1 * MIB)
#define TIER2_COUNTS_START (56 * MIB)
#define LITERALS_START (64 * MIB)
#define HOT_START (128 * MIB)
#define COPIES_START (HOT_START - 2 * (uint64_t)COPIES_AREA_BYTES)
#define TIER2_START (ASIDE_START - (uint64_t)TIER2_AREAS * TIER2_AREA_BYTES)
#define ASIDE_START (576 * MIB)
#define COLD_START (672 * MIB)
#define CODE_END (768 * MIB)
#define LRU_TABLES_START (LOOKUP_START - LRUS_MAX * sizeof(struct lru_entry[LRU_SLOTS]))
#define LOOKUP_START (1 * GIB)

/* More than one block can need in any area. */
#define HEADROOM_BYTES (20 * MIB)

/* More than one instruction can, or a block without actions. So much is mapped ahead. */
#define MAPPED_AHEAD_BYTES (768 * KIB)

/* The lookup table is mapped in pieces of this size, each for a quarter as much code. */
#define LOOKUP_PIECE_BYTES (4 * MIB)

#define FIRST_INDEX_CAPACITY 4096
#define RESERVED_LIST_BYTES (12 * MIB)
#define LONGEST_LIST (256 * MIB)
#define NUMBER_BITS 24
#define NUMBER_MASK ((1U << NUMBER_BITS) - 1)

_Static_assert(sizeof(struct jit_context) <= COUNTS_START, "it comes first");
_Static_assert(TIER2_COUNTS_START / sizeof(uint64_t) < NUMBER_MASK, "each block has a counter");
_Static_assert(CODE_END + BUFFERS_MAX * BUFFER_STRIDE <= LRU_TABLES_START, "buffers lie between");
_Static_assert(LOOKUP_START + 16 * GIB == JIT_ARENA_BYTES, "four bytes for each 32-bit address");

static bool try_to_provide(const void *area, uint64_t bytes)
{
    return runtime.provide == NULL || runtime.provide((uint64_t)area, bytes);
}

static void require_room(bool has_room)
{
    if (!has_room)
        sdbi_refuse("there is no room for the code cache");
}

void cache_provide(const void *area, uint64_t bytes)
{
    require_room(try_to_provide(area, bytes));
}

static bool provide_past(const struct cache *cache, uint64_t area, const void *at)
{
    return try_to_provide(cache->arena + area, cache_offset(cache, at) - area + MAPPED_AHEAD_BYTES);
}

/* Dropping every block takes a stub of 15 bytes each, with no chance to clear the cache. */
static uint64_t count_drop_bytes(const struct cache *cache)
{
    return 16 * (uint64_t)utarray_len(&cache->blocks);
}

static bool try_to_provide_ahead(const struct cache *cache)
{
    return provide_past(cache, HOT_START, cache->hot.at) &&
           provide_past(cache, ASIDE_START, cache->aside.at) &&
           provide_past(cache, COLD_START, cache->cold.at + count_drop_bytes(cache)) &&
           provide_past(cache, LITERALS_START, cache->next_literal) &&
           provide_past(cache, 0, cache->counts + utarray_len(&cache->translations));
}

void cache_provide_ahead(const struct cache *cache)
{
    require_room(try_to_provide_ahead(cache));
}

static uint32_t hash_line(guest_addr pc)
{
    return (uint32_t)((pc / 64 * 0x9e3779b97f4a7c15ULL) >> 32);
}

/* What stands above a block's number in the index, so that few other blocks need be looked at. */
static uint32_t make_key(guest_addr pc)
{
    return (hash_line(pc) + ((uint32_t)pc << NUMBER_BITS)) & ~NUMBER_MASK;
}

static struct block *block_in(const struct cache *cache, uint32_t entry)
{
    return _utarray_eltptr(&cache->blocks, (entry & NUMBER_MASK) - 1);
}

static uint32_t *find_slot(const struct cache *cache, guest_addr pc)
{
    size_t mask = cache->index_capacity - 1;
    /* Neighbours in the program are looked up together, so they share a cache line of the index. */
    size_t slot = (hash_line(pc) + pc % 64 / 4) & mask;
    for (uint32_t entry, key = make_key(pc); (entry = cache->index[slot]) != 0;
         slot = (slot + 1) & mask) {
        if ((entry & ~NUMBER_MASK) == key && block_in(cache, entry)->pc == pc)
            break;
    }
    return &cache->index[slot];
}

static void rebuild_index(struct cache *cache, size_t capacity)
{
    free(cache->index);
    cache->index = tool_allocate(capacity * sizeof *cache->index);
    cache->index_capacity = capacity;
    uint32_t number = 0;
    UT_FOREACH (const struct block, block, &cache->blocks)
        *find_slot(cache, block->pc) = make_key(block->pc) | ++number;
}

struct block *cache_find_newest(const struct cache *cache, guest_addr pc)
{
    uint32_t entry = *find_slot(cache, pc);
    return entry != 0 ? block_in(cache, entry) : NULL;
}

struct block *cache_find_older(const struct cache *cache, const struct block *block)
{
    return block->older != 0 ? block_in(cache, block->older) : NULL;
}

struct block *cache_find_block(const struct cache *cache, guest_addr pc, uint32_t tag)
{
    EACH_BLOCK_AT (block, cache, pc) {
        if (block->tag == tag)
            return block;
    }
    return NULL;
}

/* A list that grows by doubling is copied to fresh pages, and those cost more than translating. So
 * the lists reserve room, where addresses cost nothing. */
static void reserve_lists(struct cache *cache)
{
    UT_array *const lists[] = {&cache->blocks, &cache->translations, &cache->exits,
                               &cache->adds,   &cache->spans,        &cache->plans};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        utarray_reserve(lists[i], RESERVED_LIST_BYTES / lists[i]->icd.sz);
}

struct block *cache_add_block(struct cache *cache, guest_addr pc, uint32_t tag)
{
    if (utarray_len(&cache->blocks) == FIRST_INDEX_CAPACITY / 2 && runtime.provide == NULL)
        reserve_lists(cache);
    if (utarray_len(&cache->blocks) >= cache->index_capacity / 2)
        rebuild_index(cache, cache->index_capacity * 4);
    uint32_t *slot = find_slot(cache, pc);
    INVARIANT(*slot == 0 || cache_find_block(cache, pc, tag) == NULL);
    const struct block block = {.pc = pc, .tag = tag, .older = *slot & NUMBER_MASK};
    utarray_push_back(&cache->blocks, &block);
    *slot = make_key(pc) | utarray_len(&cache->blocks);
    return utarray_back(&cache->blocks);
}

code_offset cache_find_site(const struct cache *cache, code_offset code)
{
    code_offset site = code;
    UT_FOREACH (const struct detour, detour, &cache->detours) {
        if (code < detour->code || code >= COLD_START)
            break;
        site = detour->site;
    }
    return site;
}

struct translation *cache_find_translation(const struct cache *cache, code_offset code)
{
    struct translation *translations = utarray_front(&cache->translations);
    if (translations == NULL || code < translations[0].code || code >= TIER2_START)
        return NULL;
    size_t low = 0, high = utarray_len(&cache->translations);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (translations[middle].code <= code)
            low = middle;
        else
            high = middle;
    }
    return &translations[low];
}

/* A body may begin with tests that come before its translation's code. */
struct translation *cache_translation_of(const struct cache *cache, const struct block *block)
{
    struct translation *found = cache_find_translation(cache, block->body);
    return found == NULL ? utarray_front(&cache->translations)
                         : found + (found->code < block->body);
}

/* mov dword [exit_index], n; jmp leave_stub */
uint8_t *cache_add_exit(struct cache *cache, struct exit record)
{
    uint8_t *stub = cache->cold.at;
    emit_store_u32(&cache->cold, &cache->context->exit_index, utarray_len(&cache->exits));
    emit_jump(&cache->cold, cache->leave_stub);
    utarray_push_back(&cache->exits, &record);
    return stub;
}

void cache_emit_exit(struct cache *cache, struct exit record)
{
    record.branch = cache_offset(cache, cache->hot.at + JUMP_BYTES);
    emit_jump(&cache->hot, cache_add_exit(cache, record));
}

/* hot:   jmp cold; resume:
 * cold:  mov [rax's place], rax; mov rax, pc; mov [pc's place], rax
 *        lea rax, [resume]; mov [resume_address], rax; mov dword [event_kind], kind
 *        mov dword [exit_index], n; lea rax, [context]; jmp [pass_event] */
void cache_emit_event(struct cache *cache, struct exit record, enum event_kind kind)
{
    struct jit_context *context = cache->context;
    struct emitter *cold = &cache->cold;
    emit_jump(&cache->hot, cold->at);
    record.branch = cache_offset(cache, cache->hot.at);
    emit_store(cold, &context->saved.registers.gpr[RAX], RAX);
    emit_constant(cold, RAX, record.pc);
    emit_store(cold, &context->saved.registers.pc, RAX);
    emit_slot_address(cold, RAX, cache->hot.at);
    emit_store(cold, &context->resume_address, RAX);
    emit_store_u32(cold, &context->event_kind, kind);
    emit_store_u32(cold, &context->exit_index, utarray_len(&cache->exits));
    emit_slot_address(cold, RAX, context);
    emit_jump_through(cold, &context->pass_event);
    utarray_push_back(&cache->exits, &record);
}

void cache_link(struct cache *cache, uint8_t *displacement, guest_addr target, uint32_t tag)
{
    const struct block *block = cache->links_nothing ? NULL : cache_find_block(cache, target, tag);
    struct exit exit = {
        .kind = EXIT_LINK, .pc = target, .tag = tag, .branch = cache_offset(cache, displacement)};
    patch_branch(displacement,
                 block != NULL ? cache_code(cache, block->entry) : cache_add_exit(cache, exit));
}

static uint32_t *find_lookup_entry(struct cache *cache, guest_addr pc, uint32_t tag)
{
    const uint32_t slot = cache_lookup_slot(pc, tag);
    cache_provide(cache->lookup + (slot - slot % (LOOKUP_PIECE_BYTES / sizeof slot)),
                  LOOKUP_PIECE_BYTES);
    return &cache->lookup[slot];
}

void cache_set_pad(struct cache *cache, guest_addr pc, uint32_t tag, code_offset pad)
{
    if (!returns_are_awaited_at(pc))
        *find_lookup_entry(cache, pc, tag) = pad - cache_offset(cache, cache->miss_stub);
}

void cache_clear_pad(struct cache *cache, guest_addr pc)
{
    EACH_BLOCK_AT (block, cache, pc) {
        if (block->pad != 0)
            *find_lookup_entry(cache, pc, block->tag) = 0;
    }
}

void cache_replace_pad(struct cache *cache, const struct block *block, code_offset former,
                       code_offset pad)
{
    code_offset base = cache_offset(cache, cache->miss_stub);
    uint32_t *slot = find_lookup_entry(cache, block->pc, block->tag);
    if (*slot == former - base)
        *slot = pad - base;
}

uint8_t *cache_tier2_area(const struct cache *cache, enum tier2_area area)
{
    return cache->arena + TIER2_START + (size_t)area * TIER2_AREA_BYTES;
}

struct lru_entry *cache_lru_table(const struct cache *cache, size_t lru)
{
    return (struct lru_entry *)(cache->arena + LOOKUP_START) - (lru + 1) * LRU_SLOTS;
}

void *cache_add_data(struct cache *cache, size_t bytes)
{
    uint64_t *data = cache->next_literal;
    cache->next_literal += howmany(bytes, sizeof *data);
    return data;
}

uint8_t *cache_copies_area(const struct cache *cache)
{
    return cache->arena + COPIES_START;
}

const uint64_t *cache_add_literal(struct cache *cache, uint64_t value)
{
    *cache->next_literal = value;
    return cache->next_literal++;
}

void cache_redirect(struct cache *cache, struct block *block, const uint8_t *target)
{
    uint8_t *entry = cache_code(cache, block->entry);
    if (block->redirected)
        memcpy(entry, block->entry_bytes, JUMP_BYTES);
    block->redirected = target != entry;
    if (block->redirected) {
        memcpy(block->entry_bytes, entry, JUMP_BYTES);
        emit_jump(&(struct emitter){entry}, target);
    }
}

void cache_drop(struct cache *cache, struct block *block)
{
    block->body = block->probed = 0;
    block->has_probe = false;
    if (block->exit == 0)
        block->exit = cache_offset(
            cache, cache_add_exit(cache, (struct exit){.pc = block->pc, .tag = block->tag}));
    cache_redirect(cache, block, cache_code(cache, block->exit));
}

static void emit_fixed_stubs(struct cache *cache)
{
    struct jit_context *context = cache->context;
    struct emitter *cold = &cache->cold;

    /* mov [rax's place], rax; lea rax, [context]; jmp jit_leave */
    cache->leave_stub = cold->at;
    emit_store(cold, &context->saved.registers.gpr[RAX], RAX);
    emit_slot_address(cold, RAX, context);
    emit_jump_through(cold, &context->leave);

    /* mov rax, [rax's place]; jmp [resume_address] */
    context->resume_stub = cold->at;
    emit_load(cold, RAX, &context->saved.registers.gpr[RAX]);
    emit_jump_through(cold, &context->resume_address);

    uint8_t *miss = cache_add_exit(cache, (struct exit){.kind = EXIT_MISS});
    cache->probe_stub = cache_add_exit(cache, (struct exit){.kind = EXIT_PROBE});
    cache->halt_stub = cache_add_exit(cache, (struct exit){.kind = EXIT_HALT});
    cache->signal_stub = cache_add_exit(cache, (struct exit){.kind = EXIT_SIGNAL});

    /* Like a pad, the miss stub restores the registers that a lookup uses. */
    cache->miss_stub = cache->hot.at;
    transfer_finish_pad(cache, &cache->hot);
    emit_jump(&cache->hot, miss);
}

static void start_empty(struct cache *cache)
{
    cache->hot.at = cache->arena + HOT_START;
    cache->aside.at = cache->arena + ASIDE_START;
    cache->cold.at = cache->arena + COLD_START;
    cache->next_literal = (uint64_t *)(cache->arena + LITERALS_START);
    cache_provide_ahead(cache);
    for (size_t i = 0; i < BUFFERS_MAX; i++)
        cache->context->saved.cursors[i] = cache->arena + CODE_END + i * BUFFER_STRIDE;
    rebuild_index(cache, FIRST_INDEX_CAPACITY);
    emit_fixed_stubs(cache);
}

static void provide_areas(uint8_t *arena, bool has_lrus)
{
    cache_provide(arena, COUNTS_START);
    /* A signal's handler may write halts there. */
    cache_provide(arena + TIER2_START + (uint64_t)TIER2_PROBED * TIER2_AREA_BYTES, MIB);
    for (size_t i = 0; i < BUFFERS_MAX && buffers[i].record_size != 0; i++)
        cache_provide(arena + CODE_END + i * BUFFER_STRIDE, BUFFER_STRIDE);
    const uint64_t tables_bytes = has_lrus ? lru_count * sizeof(struct lru_entry[LRU_SLOTS]) : 0;
    cache_provide(arena + LOOKUP_START - tables_bytes, tables_bytes);
}

void cache_init(struct cache *cache, void *arena, bool keeps_clock)
{
    provide_areas(arena, keeps_clock);
    *cache = (struct cache){
        .arena = arena,
        .context = arena,
        .keeps_clock = keeps_clock,
        .counts = (uint64_t *)((uint8_t *)arena + COUNTS_START),
        .tier2_counts = (uint64_t *)((uint8_t *)arena + TIER2_COUNTS_START),
        .lookup = (uint32_t *)((uint8_t *)arena + LOOKUP_START),
        .blocks.icd.sz = sizeof(struct block),
        .translations.icd.sz = sizeof(struct translation),
        .exits.icd.sz = sizeof(struct exit),
        .adds.icd.sz = sizeof(struct block_add),
        .spans.icd.sz = sizeof(struct span),
        .early_adds.icd.sz = sizeof(struct early_add),
        .inlined_calls.icd.sz = sizeof(struct inlined_call),
        .detours.icd.sz = sizeof(struct detour),
        .plans.icd.sz = 1,
        .fault_sites = {{.icd.sz = sizeof(struct fault_site)},
                        {.icd.sz = sizeof(struct fault_site)}},
    };
    cache->context->leave = jit_leave;
    cache->context->pass_event = jit_pass_event;
    start_empty(cache);
}

/* madvise gives ENOMEM for the parts that are not mapped, once it has emptied the others. */
/* With `frees`, its memory goes too. */
static void empty_list(UT_array *list, bool frees)
{
    utarray_clear(list);
    if (!frees)
        return;
    free(list->d);
    *list = (UT_array){.icd = list->icd};
}

void cache_clear(struct cache *cache)
{
    if (madvise(cache->arena + COUNTS_START, JIT_ARENA_BYTES - COUNTS_START, MADV_REMOVE) != 0 &&
        errno != ENOMEM)
        abort();
    errno = 0;
    UT_array *const lists[] = {&cache->blocks,         &cache->translations,  &cache->exits,
                               &cache->adds,           &cache->spans,         &cache->early_adds,
                               &cache->inlined_calls,  &cache->detours,       &cache->plans,
                               &cache->fault_sites[0], &cache->fault_sites[1]};
    _Static_assert(COUNT_OF(cache->fault_sites) == 2, "all are listed");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        empty_list(lists[i], cache->frees_lists);
    code_pages_forget(cache);
    start_empty(cache);
}

/* Whether `bytes` more fit into each area that tier 1 writes. */
static bool has_room(const struct cache *cache, uint64_t bytes)
{
    uint64_t counts_bytes = utarray_len(&cache->translations) * sizeof *cache->counts;
    return cache_offset(cache, cache->hot.at) + bytes <= TIER2_START &&
           cache_offset(cache, cache->aside.at) + bytes <= COLD_START &&
           cache_offset(cache, cache->cold.at) + bytes <= CODE_END &&
           cache_offset(cache, (const uint8_t *)cache->next_literal) + bytes <= COPIES_START &&
           COUNTS_START + counts_bytes + bytes <= TIER2_COUNTS_START;
}

bool cache_is_full(const struct cache *cache)
{
    INVARIANT(has_room(cache, 0));
    const uint64_t cold_needed = HEADROOM_BYTES + count_drop_bytes(cache);
    return !has_room(cache, HEADROOM_BYTES) || utarray_len(&cache->plans) > LONGEST_LIST ||
           utarray_len(&cache->exits) > LONGEST_LIST / sizeof(struct exit) ||
           cache_offset(cache, cache->cold.at) + cold_needed > CODE_END ||
           !try_to_provide_ahead(cache);
}

bool cache_holds_code(const struct cache *cache, uint64_t address)
{
    return address - (uint64_t)cache->arena - HOT_START < CODE_END - HOT_START;
}
