#include "sending.h"

#include "../base/notes.h"

#include <emmintrin.h>

enum {
    VECTOR_GRANULES = sizeof(__m128i) / sizeof(union pair),
    RUNS_MAX = NOTE_MAX_REST / sizeof(struct owner_run),
};

/* One page of a sheet. */
struct page {
    const union pair *pairs;
    uint32_t untouched;
};

static __m128i load_counts(struct page page, size_t granule)
{
    return _mm_load_si128((const __m128i *)&page.pairs[granule]) ^
           _mm_set1_epi32((int)page.untouched);
}

static void add_page(struct item *item, struct page page)
{
    __m128i reads = {0}, writes = {0};
    for (size_t i = 0; i < PAGE_GRANULES; i += VECTOR_GRANULES) {
        reads = _mm_add_epi32(reads, load_counts(page, i) & _mm_set1_epi32(UINT16_MAX));
        writes = _mm_add_epi32(writes, _mm_srli_epi32(load_counts(page, i), 16));
    }
    uint32_t sums[2][VECTOR_GRANULES];
    _mm_storeu_si128((__m128i *)sums[0], reads);
    _mm_storeu_si128((__m128i *)sums[1], writes);
    for (size_t i = 0; i < VECTOR_GRANULES; i++) {
        item->counts[0] += sums[0][i];
        item->counts[1] += sums[1][i];
    }
}

/* A bit for each of the granules from `first` on that has any. */
static uint64_t find_touched(struct page page, size_t first)
{
    uint64_t untouched = 0;
    for (size_t i = 0; i < 64; i += VECTOR_GRANULES) {
        const __m128i zeros = _mm_cmpeq_epi32(load_counts(page, first + i), (__m128i){0});
        untouched |= (uint64_t)_mm_movemask_ps(_mm_castsi128_ps(zeros)) << i;
    }
    return ~untouched;
}

static size_t list_counts(struct granule_count *counts, struct page page)
{
    size_t count = 0;
    for (size_t first = 0; first < PAGE_GRANULES; first += 64) {
        for (uint64_t left = find_touched(page, first); left != 0; left &= left - 1) {
            const size_t granule = first + (size_t)__builtin_ctzll(left);
            const union pair pair = {.both = page.pairs[granule].both ^ page.untouched};
            counts[count++] =
                (struct granule_count){(uint16_t)granule, {pair.counts[0], pair.counts[1]}};
        }
    }
    return count;
}

/* Gives the accesses to their owners. Returns how many granules have none. */
static size_t keep_unowned(const uint32_t *owners, bool is_inside, struct granule_count *counts,
                           size_t count)
{
    size_t kept = 0;
    for (const struct granule_count *each = counts; each < counts + count; each++) {
        const uint32_t owner = owners[each->granule];
        if (owner == NO_OWNER) {
            counts[kept++] = *each;
        } else if (owner != SEVERAL_OWNERS) {
            struct item *item = shadow_item(owner, is_inside);
            item->counts[0] += each->counts[0];
            item->counts[1] += each->counts[1];
        }
    }
    return kept;
}

/* Only the tally's sheet has counts from when a granule had the owner that it has now. */
static void send_page(const struct shadow *shadow, bool is_inside, size_t sheet, size_t number)
{
    const uint64_t address = shadow->chunk.start + number * PAGE_BYTES;
    const uint32_t *owners = shadow->chunk.owner_lists[number];
    const bool is_tally = sheet == TALLY_SHEET;
    const struct page page = {shadow->sides[is_inside].list[sheet] + number * PAGE_GRANULES,
                              is_tally ? UNTOUCHED : 0};
    if (is_tally && is_inside && shadow_is_allocators(shadow, address)) {
        add_page(items_of_allocator(), page);
    } else if (is_tally && owners == NULL && shadow->chunk.page_owners[number] != NO_OWNER) {
        add_page(shadow_item(shadow->chunk.page_owners[number], is_inside), page);
    } else {
        struct granule_count counts[PAGE_GRANULES];
        size_t count = list_counts(counts, page);
        if (is_tally && owners != NULL)
            count = keep_unowned(owners, is_inside, counts, count);
        if (count > 0)
            notes_send((struct note){NOTE_PAGE, (uint8_t)(is_tally ? 0 : 2 * sheet), is_inside,
                                     .address = address},
                       counts, count * sizeof *counts);
    }
}

static void send_runs(const struct chunk *chunk, const struct owner_run *runs, size_t count)
{
    if (count > 0)
        notes_send((struct note){NOTE_OWNERS, .address = chunk->start}, runs, count * sizeof *runs);
}

/* The first granule from `first` on that has another owner, or that begins another page. */
static size_t find_end_of_run(const struct chunk *chunk, size_t first)
{
    const uint32_t *owners = chunk->owner_lists[first / PAGE_GRANULES];
    size_t end = owners != NULL ? first + 1 : first + PAGE_GRANULES;
    while (end % PAGE_GRANULES != 0 && owners[end % PAGE_GRANULES] == owners[first % PAGE_GRANULES])
        end++;
    return end;
}

static void send_blocks(const struct chunk *chunk)
{
    static struct owner_run runs[RUNS_MAX];
    size_t count = 0;
    for (size_t first = 0, end; first < CHUNK_GRANULES; first = end) {
        const uint32_t owner = chunk_owner(chunk, first * GRANULE_BYTES);
        end = find_end_of_run(chunk, first);
        if (owner == NO_OWNER || owner == SEVERAL_OWNERS || items[owner]->kind != ITEM_HEAP)
            continue;
        if (count == RUNS_MAX) {
            send_runs(chunk, runs, count);
            count = 0;
        }
        runs[count++] =
            (struct owner_run){(uint16_t)first, (uint16_t)(end - first), notes_name(items[owner])};
    }
    send_runs(chunk, runs, count);
}

void sending_send_chunk(const struct shadow *shadow)
{
    for (size_t side = 0; side < 2; side++) {
        for (size_t sheet = 0; sheet < SHEETS; sheet++) {
            for (unsigned left = shadow->sides[side].used_pages[sheet]; left != 0; left &= left - 1)
                send_page(shadow, side, sheet, (size_t)__builtin_ctz(left));
        }
    }
    send_blocks(&shadow->chunk);
}
