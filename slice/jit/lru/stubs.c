/* The stubs that translated code calls when it has not found a line.
 *
 * An LRU of one cache, whose sets are a power of two, gets a stub of its own. That is for the usual
 * miss: of one line, with a vacant slot, in a set with no strays; and for a first write. A miss
 * follows a mispredicted branch, so its time is that of its instructions and of its longest chain
 * of loads. Any other case goes on to misses.c.
 */
#include "slice/jit/lru/model.h"
#include "slice/jit/lru/tally.h"

enum {
    STUB_BYTES = 2048,
    MOST_WAYS = 16,
    LARGEST_SCALE = 8, /* of an index */
    LONGEST_LINE = 1 << 29,
    REFUSALS = 8,
    LAST_WORD = sizeof(sdbi_miss) - sizeof(uint32_t), /* of a miss: it has the bits for its lines */
};

/* The roles of registers. */
#define MODEL R9
#define SITE RDI
#define LINE RDX
#define SLOT RSI
#define SET RCX
#define OLDEST R8
#define OLDEST_ODD R10

/* In the order of struct lru_frame, backwards. An LRU's own stub saves only the first few. */
static const enum gpr saved[] = {RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11};
#define OWN_SAVED 8

#define ARGUMENT(member) \
    memory_at(RSP, (int32_t)(offsetof(struct lru_frame, member) - offsetof(struct lru_frame, r10)))
#define MEMBER(base, type, member) memory_at(base, offsetof(type, member))

struct stub_writer {
    struct emitter *e;
    const struct lru_model *model;
    const struct lru_cache *cache;
    uint8_t *refusals[REFUSALS];
    size_t refusal_count;
};

static void emit_saves(struct emitter *e, size_t count)
{
    for (size_t i = 0; i < count; i++)
        emit_push(e, saved[i]);
}

static void emit_restores(struct emitter *e, size_t count)
{
    for (size_t i = count; i-- > 0;)
        emit_pop(e, saved[i]);
}

static void emit_return_past_arguments(struct emitter *e)
{
    EMIT(e, 0xc2, 2 * sizeof(uint64_t), 0);
}

static uint8_t *emit_call_of(struct cache *cache, void (*routine)(struct lru_frame *))
{
    struct emitter *e = &cache->cold;
    uint8_t *stub = e->at;
    emit_saves(e, COUNT_OF(saved));
    emit_move(e, RDI, RSP);
    emit_call_through(e, cache_add_literal(cache, (uint64_t)routine));
    emit_restores(e, COUNT_OF(saved));
    emit_return_past_arguments(e);
    return stub;
}

static void refuse_if(struct stub_writer *w, unsigned condition)
{
    w->refusals[w->refusal_count++] = emit_branch(w->e, condition, w->e->at);
}

static void load(const struct stub_writer *w, enum gpr reg, struct memory memory)
{
    emit_on_memory(w->e, OPCODE_LOAD, 8, reg, memory);
}

static void store(const struct stub_writer *w, struct memory memory, enum gpr reg)
{
    emit_on_memory(w->e, OPCODE_STORE, 8, reg, memory);
}

static void combine(const struct stub_writer *w, enum opcode opcode, enum gpr reg, enum gpr other)
{
    emit_on_register(w->e, opcode, 8, reg, other);
}

/* All of lru_state lies near the model. */
static struct memory in_state(const struct stub_writer *w, const void *place)
{
    return memory_at(MODEL, (int32_t)((const uint8_t *)place - (const uint8_t *)w->model));
}

/* From an address in LINE, to its line there, its line's number in SET, and its SLOT. */
static void emit_find_line(struct stub_writer *w)
{
    const struct lru_model *model = w->model;
    if (model->clean != 0) {
        combine(w, OPCODE_TEST, LINE, LINE);
        refuse_if(w, CONDITION_SIGN);
    }
    emit_on_memory(w->e, OPCODE_LOAD_UNSIGNED_8, 4, RAX, MEMBER(SITE, struct lru_site, reach));
    combine(w, OPCODE_ADD, RAX, LINE);
    combine(w, OPCODE_XOR, RAX, LINE);
    emit_with_constant(w->e, ARITHMETIC_COMPARE, RAX, (int32_t)model->line_bytes - 1);
    refuse_if(w, CONDITION_ABOVE);
    combine(w, OPCODE_LOAD, SET, LINE);
    emit_shift(w->e, SHIFT_RIGHT, SET, model->line_shift);
    emit_with_constant(w->e, ARITHMETIC_AND, LINE, -(int32_t)model->line_bytes);
    combine(w, OPCODE_LOAD, SLOT, SET);
    emit_shift(w->e, SHIFT_RIGHT, SLOT, LRU_SLOT_BITS);
    emit_on_memory(w->e, OPCODE_MULTIPLY, 8, SLOT, in_state(w, &model->scatter));
    combine(w, OPCODE_ADD, SLOT, SET);
    emit_with_constant(w->e, ARITHMETIC_AND, SLOT, LRU_SLOTS - 1);
    emit_shift(w->e, SHIFT_LEFT, SLOT, (unsigned)__builtin_ctz(sizeof(struct lru_entry)));
    emit_on_memory(w->e, OPCODE_ADD, 8, SLOT, in_state(w, &model->table));
}

static void emit_minimum(const struct stub_writer *w, enum gpr least, enum gpr other)
{
    combine(w, OPCODE_COMPARE, least, other);
    combine(w, OPCODE_MOVE_IF | CONDITION_ABOVE, least, other);
}

/* A way's rank is its stamp, with its number below that. Returns the factor between them. */
static int32_t emit_rank(const struct stub_writer *w, enum gpr rank, int32_t way)
{
    const struct memory stamp = MEMBER(rank, struct lru_entry, stamp);
    load(w, rank, memory_at(SET, way * (int32_t)sizeof(void *)));
    if (w->cache->ways <= LARGEST_SCALE) {
        load(w, rank, stamp);
        emit_on_memory(w->e, OPCODE_LEA, 8, rank,
                       (struct memory){NO_REGISTER, (int)rank, LARGEST_SCALE, way});
        return LARGEST_SCALE;
    }
    emit_on_memory(w->e, OPCODE_MULTIPLY_BY_BYTE, 8, rank, stamp);
    emit_u8(w->e, MOST_WAYS);
    emit_add(w->e, rank, way);
    return MOST_WAYS;
}

/* From the line's number in SET, to the address there of its set's pointers, and the least rank in
 * OLDEST. Odd and even ways are compared apart, to halve the wait. Returns the ranks' factor. */
static int32_t emit_find_oldest(struct stub_writer *w)
{
    const struct lru_cache *cache = w->cache;
    const uint64_t set_bytes = cache->ways * sizeof(void *);
    emit_with_constant(w->e, ARITHMETIC_AND, SET, (int32_t)cache->sets - 1);
    load(w, RAX, in_state(w, &cache->strays));
    emit_on_memory(w->e, OPCODE_LOAD, 4, RAX, (struct memory){RAX, SET, sizeof *cache->strays, 0});
    combine(w, OPCODE_TEST, RAX, RAX);
    refuse_if(w, CONDITION_NOT_EQUAL);
    if (__builtin_popcountll(set_bytes) == 1)
        emit_shift(w->e, SHIFT_LEFT, SET, (unsigned)__builtin_ctzll(set_bytes));
    else
        emit_multiply(w->e, SET, SET, (int32_t)set_bytes);
    emit_on_memory(w->e, OPCODE_ADD, 8, SET, in_state(w, &cache->entries));
    const int32_t factor = emit_rank(w, OLDEST, 0);
    for (int32_t way = 1; way < (int32_t)cache->ways; way++) {
        emit_rank(w, way == 1 ? OLDEST_ODD : RAX, way);
        if (way > 1)
            emit_minimum(w, way % 2 ? OLDEST_ODD : OLDEST, RAX);
    }
    if (cache->ways > 1)
        emit_minimum(w, OLDEST, OLDEST_ODD);
    return factor;
}

static uint32_t last_word_of(sdbi_miss miss)
{
    uint32_t word;
    memcpy(&word, (const uint8_t *)&miss + LAST_WORD, sizeof word);
    return word;
}

/* Puts the place for the next miss in RAX. The last of a batch is left to misses.c. */
static void emit_find_room(struct stub_writer *w, enum gpr spare)
{
    load(w, RAX, in_state(w, &lru_state.next_miss));
    emit_on_memory(w->e, OPCODE_LEA, 8, spare,
                   in_state(w, &lru_state.misses[MISSES_IN_A_BATCH - 1]));
    combine(w, OPCODE_COMPARE, RAX, spare);
    refuse_if(w, CONDITION_EQUAL);
}

/* Copies the site's miss to RAX, which is left at its end. */
static void emit_report(const struct stub_writer *w)
{
    for (int32_t offset = 0; offset < (int32_t)sizeof(sdbi_miss); offset += sizeof(uint64_t)) {
        load(w, RCX, memory_at(SITE, offset));
        if (offset == offsetof(sdbi_miss, address))
            emit_on_memory(w->e, OPCODE_ADD, 8, RCX, ARGUMENT(address));
        store(w, memory_at(RAX, offset), RCX);
    }
    emit_add(w->e, RAX, sizeof(sdbi_miss));
    store(w, in_state(w, &lru_state.next_miss), RAX);
}

static void emit_load_last_word(const struct stub_writer *w, enum gpr reg)
{
    emit_on_memory(w->e, OPCODE_LOAD, 4, reg, memory_at(SITE, LAST_WORD));
}

/* The miss just reported has evicted nothing. Its bits for that move to `filled`, or are dropped.
 */
static void emit_amend(const struct stub_writer *w, bool has_filled)
{
    const uint32_t evicted = last_word_of((sdbi_miss){.evicted = 1}),
                   filled = has_filled ? last_word_of((sdbi_miss){.filled = 1}) : 0;
    emit_load_last_word(w, RCX);
    emit_with_constant(w->e, ARITHMETIC_AND, RCX, 3 * (int32_t)evicted);
    emit_multiply(w->e, RCX, RCX, (int32_t)(filled / evicted) - 1);
    emit_on_memory(w->e, OPCODE_ADD, 4, RCX, memory_at(SITE, LAST_WORD));
    emit_on_memory(w->e, OPCODE_STORE, 4, RCX,
                   memory_at(RAX, LAST_WORD - (int32_t)sizeof(sdbi_miss)));
}

/* Has the way whose number is in OLDEST point to SLOT, and gives that the line's tag. */
static void emit_take_way(const struct stub_writer *w)
{
    store(w, (struct memory){SET, OLDEST, sizeof(void *), 0}, SLOT);
    if (w->model->clean != 0) { /* the site's bit for a write, inverted, becomes CLEAN */
        emit_load_last_word(w, RCX);
        emit_with_constant(w->e, ARITHMETIC_XOR, RCX, -1);
        emit_shift(w->e, SHIFT_RIGHT, RCX,
                   (unsigned)__builtin_ctz(last_word_of((sdbi_miss){.written = 1})));
        emit_shift(w->e, SHIFT_LEFT, RCX, (unsigned)__builtin_ctzll(CLEAN));
        combine(w, OPCODE_OR, LINE, RCX);
    }
    store(w, MEMBER(SLOT, struct lru_entry, tag), LINE);
}

/* RAX has the slot's tag xor the line. Returns a branch that is taken for an empty way. */
static uint8_t *emit_replace(struct stub_writer *w)
{
    const int32_t vacant = SLOT_VACANT * (int32_t)w->model->line_bytes;
    emit_test_bits(w->e, RAX, (uint32_t)vacant);
    refuse_if(w, CONDITION_EQUAL);
    const int32_t factor = emit_find_oldest(w);
    emit_find_room(w, OLDEST_ODD);
    emit_with_constant(w->e, ARITHMETIC_COMPARE, OLDEST, factor);
    uint8_t *if_empty = emit_branch(w->e, CONDITION_BELOW, w->e->at);
    emit_with_constant(w->e, ARITHMETIC_AND, OLDEST, factor - 1);
    load(w, OLDEST_ODD, (struct memory){SET, OLDEST, sizeof(void *), 0});
    emit_on_memory(w->e, OPCODE_WITH_CONSTANT, 8, ARITHMETIC_XOR,
                   MEMBER(OLDEST_ODD, struct lru_entry, tag));
    emit_u32(w->e, (uint32_t)vacant);
    emit_take_way(w);
    emit_report(w);
    return if_empty;
}

static void emit_fill(const struct stub_writer *w, const uint8_t *stamping)
{
    emit_take_way(w);
    emit_report(w);
    emit_amend(w, true);
    emit_jump(w->e, stamping);
}

static void emit_use_of_clean_line(struct stub_writer *w, const uint8_t *stamping)
{
    emit_load_last_word(w, RAX);
    emit_test_bits(w->e, RAX, last_word_of((sdbi_miss){.written = 1}));
    emit_branch(w->e, CONDITION_EQUAL, stamping);
    emit_find_room(w, OLDEST);
    store(w, MEMBER(SLOT, struct lru_entry, tag), LINE);
    emit_report(w);
    emit_amend(w, false);
    emit_jump(w->e, stamping);
}

/* Stamps the slot, and returns, or goes on with the next site. */
static void emit_finish_site(const struct stub_writer *w, const uint8_t *each_site)
{
    struct emitter *e = w->e;
    load(w, RAX, ARGUMENT(clock));
    emit_add(e, RAX, 1);
    store(w, ARGUMENT(clock), RAX);
    store(w, MEMBER(SLOT, struct lru_entry, stamp), RAX);
    emit_on_memory(e, OPCODE_LOAD_UNSIGNED_8, 4, RAX, MEMBER(SITE, struct lru_site, is_last));
    combine(w, OPCODE_TEST, RAX, RAX);
    uint8_t *if_more = emit_branch(e, CONDITION_EQUAL, e->at);
    emit_restores(e, OWN_SAVED);
    emit_return_past_arguments(e);

    patch_branch(if_more, e->at);
    emit_add(e, SITE, sizeof(struct lru_site));
    load(w, LINE, ARGUMENT(address));
    emit_on_memory(e, OPCODE_ADD, 8, LINE, MEMBER(SITE, struct lru_site, miss.address));
    emit_jump(e, each_site);
}

static void emit_own_stub(struct cache *cache, const struct lru_model *model,
                          const uint8_t *general)
{
    struct stub_writer w = {&cache->cold, model, .cache = model->caches};
    struct emitter *e = w.e;
    emit_saves(e, OWN_SAVED);
    load(&w, LINE, ARGUMENT(address));
    emit_constant(e, MODEL, (uint64_t)model);
    emit_slot_address(e, SITE, cache->arena);
    emit_on_memory(e, OPCODE_ADD, 8, SITE, ARGUMENT(site));
    const uint8_t *each_site = e->at;
    emit_find_line(&w);
    load(&w, RAX, MEMBER(SLOT, struct lru_entry, tag));
    combine(&w, OPCODE_XOR, RAX, LINE);
    uint8_t *if_present = emit_branch(e, CONDITION_EQUAL, e->at), *if_clean = NULL;
    if (model->clean != 0) {
        combine(&w, OPCODE_LOAD, OLDEST, RAX);
        combine(&w, OPCODE_ADD, OLDEST, OLDEST);
        if_clean = emit_branch(e, CONDITION_EQUAL, e->at);
    }
    uint8_t *if_empty = emit_replace(&w);
    const uint8_t *stamping = e->at;
    patch_branch(if_present, stamping);
    emit_finish_site(&w, each_site);
    patch_branch(if_empty, e->at);
    emit_fill(&w, stamping);
    if (if_clean != NULL) {
        patch_branch(if_clean, e->at);
        emit_use_of_clean_line(&w, stamping);
    }

    for (size_t i = 0; i < w.refusal_count; i++)
        patch_branch(w.refusals[i], e->at);
    emit_slot_address(e, RAX, cache->arena);
    combine(&w, OPCODE_SUBTRACT, SITE, RAX);
    store(&w, ARGUMENT(site), SITE);
    emit_restores(e, OWN_SAVED);
    emit_jump(e, general);
}

void stubs_write(struct cache *cache)
{
    const uint8_t *general = emit_call_of(cache, lru_touch_sites);
    cache->bypass_stub = emit_call_of(cache, lru_bypass_site);
    cache->repetition_stub = emit_call_of(cache, lru_touch_repetitions);
    cache->tally_stub = emit_call_of(cache, tally_count_sites);
    tally_prepare(cache);
    cache->touch_stubs = cache->cold.at += -(uintptr_t)cache->cold.at % STUB_BYTES;
    for (size_t i = 0; i < lru_count; i++) {
        const struct lru_model *model = &lru_state.models[i];
        const struct lru_cache *first = model->caches;
        if (first != NULL && first->next == NULL && first->ways <= MOST_WAYS &&
            has_set_mask(first) && model->line_bytes <= LONGEST_LINE)
            emit_own_stub(cache, model, general);
        else
            emit_jump(&cache->cold, general);
        INVARIANT(cache->cold.at <= lru_find_stub(cache, i + 1));
        cache->cold.at = cache->touch_stubs + (i + 1) * STUB_BYTES;
    }
    cache->service_stub = cache->hot.at;
    cache_emit_exit(cache, (struct exit){.kind = EXIT_LRU});
    emit_return(&cache->hot);
}

const uint8_t *lru_find_stub(const struct cache *cache, size_t lru)
{
    return cache->touch_stubs + lru * STUB_BYTES;
}
