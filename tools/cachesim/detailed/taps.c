#include "taps.h"

#include <sys/param.h>

/* A label is a record's `what`. One of this kind has an operation and a shift for its size. */
enum {
    KIND_OF_HINT = KINDS,
    SHIFTS = 8,
};

static struct sieve *sieve;
static sdbi_lru *lrus[SIDES];
static size_t first_cache;
static bool has_software_prefetches, has_non_temporal_stores;

static bool must_see_all(void)
{
    return sieve->class_count != 0;
}

static uint64_t line_bytes(void)
{
    return (uint64_t)1 << sieve->line_shift;
}

void taps_create(struct detailed *detailed)
{
    sieve = &detailed->sieve;
    for (size_t i = 0; i < detailed->count; i++) {
        has_software_prefetches |= detailed->designs[i].has_software_prefetches;
        has_non_temporal_stores |= detailed->designs[i].has_non_temporal_stores;
    }
    lrus[SIDE_DATA] = sdbi_lru_for_accesses(line_bytes());
    first_cache = sdbi_lru_add_cache(lrus[SIDE_DATA], sieve->sides[SIDE_DATA].lines.sets, 1);
    sdbi_lru_note_writes(lrus[SIDE_DATA]);
    if (sieve->class_count == 1) /* the sieve would pass nearly all */
        sdbi_prefer_serial();
    if (must_see_all())
        return;
    lrus[SIDE_INSTRUCTIONS] = sdbi_lru_for_fetches(line_bytes());
    sdbi_lru_add_cache(lrus[SIDE_INSTRUCTIONS], sieve->sides[SIDE_INSTRUCTIONS].lines.sets, 1);
}

static void tap_hint(sdbi_insn *insn, size_t operand, unsigned size, uint64_t place,
                     enum operation operation)
{
    sdbi_lru_bypass(
        insn, operand, size, lrus[SIDE_DATA],
        record_what(place, KIND_OF_HINT, operation * SHIFTS + (unsigned)__builtin_ctz(size) + 1));
}

/* Returns whether the instruction is a prefetch that is simulated. */
static bool tap_prefetch(sdbi_insn *insn, uint64_t place)
{
    static const struct {
        const char *mnemonic;
        enum operation operation;
    } prefetches[] = {
        {"prefetcht0", OP_PREFETCH_D1},
        {"prefetch", OP_PREFETCH_D1},
        {"prefetchw", OP_PREFETCH_D1},
        {"prefetcht1", OP_PREFETCH_L2},
        {"prefetchwt1", OP_PREFETCH_L2},
        {"prefetcht2", OP_PREFETCH_LL},
        {"prefetchnta", OP_PREFETCH_NON_TEMPORAL},
    };
    for (size_t i = 0; has_software_prefetches && i < sizeof prefetches / sizeof *prefetches; i++) {
        if (strcmp(sdbi_insn_mnemonic(insn), prefetches[i].mnemonic) == 0) {
            tap_hint(insn, SDBI_PREFETCHED, 1, place, prefetches[i].operation);
            return true;
        }
    }
    return false;
}

/* For an instruction that writes. */
static bool is_non_temporal(const sdbi_insn *insn)
{
    const char *name = sdbi_insn_mnemonic(insn);
    name += *name == 'v';
    return strncmp(name, "movnt", strlen("movnt")) == 0 || strcmp(name, "maskmovq") == 0 ||
           strcmp(name, "maskmovdqu") == 0;
}

static void tap_access(sdbi_insn *insn, size_t index, uint64_t place)
{
    const sdbi_memory operand = sdbi_insn_memory(insn, index);
    const unsigned size = (unsigned)MIN(size_of_access(operand), line_bytes());
    if (has_non_temporal_stores && operand.writes && is_non_temporal(insn))
        tap_hint(insn, index, size, place, OP_NON_TEMPORAL_STORE);
    else
        (must_see_all() ? sdbi_lru_bypass : sdbi_lru_access)(
            insn, index, size, lrus[SIDE_DATA], record_what(place, kind_of_access(operand), size));
}

/* A fetch leaves its last line in I1, where it stays at least until the next step. */
void taps_instrument(sdbi_block *block, const sdbi_row *const *rows)
{
    uint64_t sure_line = UINT64_MAX;
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        const uint64_t place = rows[i]->number, pc = sdbi_insn_address(insn);
        const size_t size = sdbi_insn_size(insn), operands = sdbi_insn_memory_count(insn);
        const uint64_t last = (pc + size - 1) >> sieve->line_shift;
        const uint32_t what = record_what(place, SDBI_CACHE_FETCH, (unsigned)size);
        if (!must_see_all())
            sdbi_lru_fetch(insn, lrus[SIDE_INSTRUCTIONS], what);
        else if (pc >> sieve->line_shift != sure_line || last != sure_line)
            sdbi_lru_bypass(insn, SDBI_FETCHED, size, lrus[SIDE_DATA], what);
        for (size_t index = 0; index < operands; index++)
            tap_access(insn, index, place);
        sure_line = tap_prefetch(insn, place) || operands > 0 ? UINT64_MAX : last;
    }
}

static inline void take(const sdbi_miss *miss)
{
    struct record record = {miss->address, miss->label, miss->pc};
    enum operation operation = miss->written != 0 ? OP_WRITE : OP_READ;
    unsigned size = record_size(&record), kind = record_kind(&record);
    if (kind == KIND_OF_HINT) {
        operation = (size - 1) / SHIFTS;
        size = 1U << (size - 1) % SHIFTS;
        kind = operation == OP_NON_TEMPORAL_STORE ? SDBI_CACHE_WRITE : SDBI_CACHE_READ;
    }
    /* The LRU has dropped an address's highest bit, and touches no line that has it. */
    const uint64_t room = ((uint64_t)1 << 63) - record.address;
    record.what = record_what(record_place(&record), kind, (unsigned)MIN(size, room));
    sieve_take(sieve, operation, &record);
}

void taps_run(const sdbi_miss *misses, size_t count,
              void (*run_others)(const sdbi_miss *misses, size_t count))
{
    for (const sdbi_miss *next = misses, *end = misses + count; next < end;) {
        for (; next < end && next->cache >= first_cache; next++)
            take(next);
        const sdbi_miss *first = next;
        while (next < end && next->cache < first_cache)
            next++;
        if (next > first)
            run_others(first, (size_t)(next - first));
    }
}

void taps_end_turn(void)
{
    sieve_end_turn(sieve);
    sdbi_lru_clear();
}
