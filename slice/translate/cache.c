#include "slice/translate/cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The arena. Data and code never share a page: a store near running code empties the pipeline. */
#define COUNTS_START (1 * MIB)
#define EXPRESS_COUNTS_START (120 * MIB)
#define LITERALS_START (128 * MIB)
#define HOT_START (256 * MIB)
#define EXPRESS_START (ASIDE_START - (uint64_t)EXPRESS_AREAS * EXPRESS_AREA_BYTES)
#define ASIDE_START (544 * MIB)
#define COLD_START (704 * MIB)
#define CODE_END (896 * MIB)
#define LOOKUP_START (1 * GIB)

/* More than one block can use of any area. */
#define HEADROOM_BYTES (20 * MIB)

#define FIRST_INDEX_CAPACITY 4096

_Static_assert(sizeof(struct jit_context) <= COUNTS_START, "it comes first");
_Static_assert(LOOKUP_START + 16 * GIB == JIT_ARENA_BYTES, "four bytes for each 32-bit address");

static const UT_icd block_icd = {.sz = sizeof(struct block)};
static const UT_icd translation_icd = {.sz = sizeof(struct translation)};
static const UT_icd exit_icd = {.sz = sizeof(struct exit)};
static const UT_icd add_icd = {.sz = sizeof(struct block_add)};
static const UT_icd span_icd = {.sz = sizeof(struct span)};
static const UT_icd early_add_icd = {.sz = sizeof(struct early_add)};
static const UT_icd inlined_call_icd = {.sz = sizeof(struct inlined_call)};
static const UT_icd detour_icd = {.sz = sizeof(struct detour)};

static uint32_t *find_slot(const struct cache *cache, guest_addr pc)
{
    const struct block *blocks = utarray_front(&cache->blocks);
    size_t mask = cache->index_capacity - 1;
    /* Neighbours in the program are looked up together, and so share a line of the index. */
    size_t slot = (((pc / 64 * 0x9e3779b97f4a7c15ULL) >> 32) + pc % 64 / 4) & mask;
    while (blocks != NULL && cache->index[slot] != 0 && blocks[cache->index[slot] - 1].pc != pc)
        slot = (slot + 1) & mask;
    return &cache->index[slot];
}

static void rebuild_index(struct cache *cache, size_t capacity)
{
    free(cache->index);
    cache->index = calloc(capacity, sizeof *cache->index);
    if (cache->index == NULL)
        abort();
    cache->index_capacity = capacity;
    uint32_t number = 0;
    const struct block *block;
    ARRAY_FOREACH (block, &cache->blocks)
        *find_slot(cache, block->pc) = ++number;
}

struct block *cache_find_block(const struct cache *cache, guest_addr pc)
{
    uint32_t number = *find_slot(cache, pc);
    return number != 0 ? utarray_eltptr(&cache->blocks, number - 1) : NULL;
}

struct block *cache_add_block(struct cache *cache, guest_addr pc)
{
    if (utarray_len(&cache->blocks) >= cache->index_capacity / 2)
        rebuild_index(cache, cache->index_capacity * 4);
    utarray_push_back(&cache->blocks, &(struct block){.pc = pc});
    *find_slot(cache, pc) = utarray_len(&cache->blocks);
    return utarray_back(&cache->blocks);
}

code_offset cache_find_site(const struct cache *cache, code_offset code)
{
    code_offset site = code;
    const struct detour *detour;
    ARRAY_FOREACH (detour, &cache->detours) {
        if (code < detour->code || code >= COLD_START)
            break;
        site = detour->site;
    }
    return site;
}

struct translation *cache_find_translation(const struct cache *cache, code_offset code)
{
    struct translation *translations = utarray_front(&cache->translations);
    if (translations == NULL || code < translations[0].code || code >= EXPRESS_START)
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

/* mov dword [exit_index], n; jmp leave_stub */
uint8_t *cache_add_exit(struct cache *cache, struct exit record)
{
    uint8_t *stub = cache->cold.at;
    emit_store_u32(&cache->cold, &cache->context->exit_index, utarray_len(&cache->exits));
    emit_jump(&cache->cold, cache->leave_stub);
    utarray_push_back(&cache->exits, &record);
    return stub;
}

void cache_link(struct cache *cache, uint8_t *displacement, guest_addr target)
{
    const struct block *block = cache_find_block(cache, target);
    struct exit exit = {
        .kind = EXIT_LINK, .pc = target, .branch = cache_offset(cache, displacement)};
    patch_branch(displacement,
                 block != NULL ? cache_code(cache, block->entry) : cache_add_exit(cache, exit));
}

void cache_replace_pad(struct cache *cache, guest_addr pc, code_offset former, code_offset pad)
{
    code_offset base = cache_offset(cache, cache->miss_stub);
    if (cache->lookup[(uint32_t)pc] == former - base)
        cache->lookup[(uint32_t)pc] = pad - base;
}

uint8_t *cache_express_area(const struct cache *cache, enum express_area area)
{
    return cache->arena + EXPRESS_START + (size_t)area * EXPRESS_AREA_BYTES;
}

uint8_t *cache_buffer(const struct cache *cache, size_t buffer)
{
    return cache->arena + CODE_END + buffer * BUFFER_STRIDE;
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
    cache_redirect(cache, block, cache_add_exit(cache, (struct exit){.pc = block->pc}));
}

static void emit_fixed_stubs(struct cache *cache)
{
    struct jit_context *context = cache->context;
    struct emitter *cold = &cache->cold;

    /* mov [rax's place], rax; lea rax, [context]; jmp jit_leave */
    cache->leave_stub = cold->at;
    emit_store(cold, &context->registers.gpr[RAX], RAX);
    emit_slot_address(cold, RAX, context);
    emit_jump_through(cold, &context->leave);

    /* mov rax, [rax's place]; jmp [resume_address] */
    context->resume_stub = cold->at;
    emit_load(cold, RAX, &context->registers.gpr[RAX]);
    emit_jump_through(cold, &context->resume_address);

    uint8_t *miss = cache_add_exit(cache, (struct exit){.kind = EXIT_MISS});
    cache->probe_stub = cache_add_exit(cache, (struct exit){.kind = EXIT_PROBE});
    cache->signal_stub = cache_add_exit(cache, (struct exit){.kind = EXIT_SIGNAL});
    cache->probe_cold = cold->at;
    cold->at += PROBE_COLD_BYTES;

    /* Like a pad, it gives back the registers that a lookup borrows. */
    cache->miss_stub = cache->hot.at;
    emit_load(&cache->hot, R10, &context->spills[R10]);
    emit_load(&cache->hot, R11, &context->spills[R11]);
    emit_jump(&cache->hot, miss);
}

static void start_empty(struct cache *cache)
{
    cache->hot.at = cache->arena + HOT_START;
    cache->aside.at = cache->arena + ASIDE_START;
    cache->cold.at = cache->arena + COLD_START;
    cache->next_literal = (uint64_t *)(cache->arena + LITERALS_START);
    for (size_t i = 0; i < BUFFERS_MAX; i++)
        cache->context->cursors[i] = cache_buffer(cache, i);
    rebuild_index(cache, FIRST_INDEX_CAPACITY);
    emit_fixed_stubs(cache);
}

void cache_init(struct cache *cache, void *arena)
{
    *cache = (struct cache){
        .arena = arena,
        .context = arena,
        .counts = (uint64_t *)((uint8_t *)arena + COUNTS_START),
        .express_counts = (uint64_t *)((uint8_t *)arena + EXPRESS_COUNTS_START),
        .lookup = (uint32_t *)((uint8_t *)arena + LOOKUP_START),
    };
    cache->context->leave = jit_leave;
    utarray_init(&cache->blocks, &block_icd);
    utarray_init(&cache->translations, &translation_icd);
    utarray_init(&cache->exits, &exit_icd);
    utarray_init(&cache->adds, &add_icd);
    utarray_init(&cache->spans, &span_icd);
    utarray_init(&cache->early_adds, &early_add_icd);
    utarray_init(&cache->inlined_calls, &inlined_call_icd);
    utarray_init(&cache->detours, &detour_icd);
    start_empty(cache);
}

void cache_clear(struct cache *cache)
{
    if (madvise(cache->arena + COUNTS_START, JIT_ARENA_BYTES - COUNTS_START, MADV_REMOVE) != 0)
        abort();
    utarray_clear(&cache->blocks);
    utarray_clear(&cache->translations);
    utarray_clear(&cache->exits);
    utarray_clear(&cache->adds);
    utarray_clear(&cache->spans);
    utarray_clear(&cache->early_adds);
    utarray_clear(&cache->inlined_calls);
    utarray_clear(&cache->detours);
    start_empty(cache);
}

bool cache_is_full(const struct cache *cache)
{
    /* Dropping every block takes a stub of 15 bytes each, with no chance to clear the cache. */
    uint64_t cold_needed = HEADROOM_BYTES + 16 * (uint64_t)utarray_len(&cache->blocks);
    uint64_t counts_bytes = utarray_len(&cache->translations) * sizeof *cache->counts;
    return cache_offset(cache, cache->hot.at) + HEADROOM_BYTES > EXPRESS_START ||
           cache_offset(cache, cache->aside.at) + HEADROOM_BYTES > COLD_START ||
           cache_offset(cache, cache->cold.at) + cold_needed > CODE_END ||
           cache_offset(cache, (const uint8_t *)cache->next_literal) + HEADROOM_BYTES > HOT_START ||
           COUNTS_START + counts_bytes + HEADROOM_BYTES > EXPRESS_COUNTS_START;
}

bool cache_holds_code(const struct cache *cache, uint64_t address)
{
    return address - (uint64_t)cache->arena - HOT_START < CODE_END - HOT_START;
}
