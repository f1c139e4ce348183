#include "slice/replay/boundary/compare.h"

#include "slice/contract/pagemap.h"
#include "slice/replay/base/source.h"
#include "slice/replay/boundary/poison.h"
#include "slice/x86/safe_copy.h"
#include "slice/x86/xstate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PIECE_BYTES (16 * PAGE_BYTES) /* read from the reference at once */
#define WORD_BYTES sizeof(uint32_t)

enum {
    WORDS_FROM_A_PAGE = 4,
};

_Static_assert(sizeof(struct registers) == COUNT_OF(register_names) * sizeof(uint64_t),
               "registers are compared as an array");

void comparison_reset(struct comparison *comparison, const struct end_record *end,
                      struct slice_counters *counters)
{
    free(comparison->master_pages.items);
    *comparison = (struct comparison){
        .end = end, .counters = counters, .reference_fd = -1, .random_state = (uint64_t)getpid()};
}

void comparison_add_pieces(struct ranges *pieces, struct range pages)
{
    for (guest_addr start = pages.start; start < pages.end; start += PIECE_BYTES)
        ranges_push(pieces, (struct range){start, MIN(pages.end, start + PIECE_BYTES)});
}

static uint64_t random_below(struct comparison *comparison, uint64_t limit)
{
    comparison->random_state = comparison->random_state * 6364136223846793005ULL + 1;
    return (comparison->random_state >> 32) * limit >> 32;
}

static void add_difference(struct differences *differences, struct difference difference)
{
    if (differences->count < DIFFERENCES_MAX)
        differences->list[differences->count++] = difference;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

void compare_registers(const struct comparison *comparison, const struct registers *ours,
                       const struct registers *theirs, uint64_t flags_mask,
                       struct differences *differences)
{
    struct registers masked[2] = {*ours, *theirs};
    flags_mask &= ~flags_excused(comparison, ours, theirs);
    masked[0].flags &= flags_mask;
    masked[1].flags &= flags_mask;
    uint64_t values[2][COUNT_OF(register_names)];
    memcpy(values, masked, sizeof values);
    for (size_t i = 0; i < COUNT_OF(register_names); i++) {
        if (!poison_explains(values[0][i], values[1][i]))
            add_difference(differences, (struct difference){{PROBE_REGISTER, i, values[1][i]},
                                                            values[0][i],
                                                            i < GPR_COUNT});
    }
}

static bool is_header_copy(const struct comparison *comparison, const uint8_t *ours,
                           const uint8_t *theirs, size_t index)
{
    size_t word = index - index % sizeof(uint64_t);
    return poison_is_header_copy(ours + word, theirs + word, comparison->is_searching);
}

/* The bits of the word at `offset` of an XSAVE image that are the program's state. */
static uint32_t vector_word_mask(const struct vector_state *state, size_t offset)
{
    if (offset == 0 || offset == XSAVE_MXCSR)
        return UINT32_MAX;
    if (offset == XSAVE_X87_TAGS)
        return 0xff;
    int component = xstate_component_at(offset);
    if (component != COMPONENT_X87)
        return component < 0 ? 0 : UINT32_MAX;
    /* The tags go by physical register, but the image by place in the x87's stack. */
    unsigned top = state->bytes[3] >> 3 & 7;
    size_t physical = ((offset - XSAVE_X87_REGISTERS) / 16 + top) % 8;
    static const uint32_t ten_bytes[4] = {UINT32_MAX, UINT32_MAX, UINT16_MAX, 0};
    return state->bytes[XSAVE_X87_TAGS] >> physical & 1 ? ten_bytes[offset % 16 / WORD_BYTES] : 0;
}

void compare_vectors(const struct comparison *comparison, const struct vector_state *ours,
                     struct differences *differences)
{
    const struct vector_state *theirs = &comparison->end->state.vectors;
    for (size_t offset = 0; offset < sizeof ours->bytes; offset += WORD_BYTES) {
        uint32_t actual = word_at(ours->bytes + offset), expected = word_at(theirs->bytes + offset);
        if (actual == expected || !((actual ^ expected) & vector_word_mask(theirs, offset)) ||
            poison_explains(actual, expected) ||
            is_header_copy(comparison, ours->bytes, theirs->bytes, offset))
            continue;
        bool testable = vector_word_mask(theirs, offset) == UINT32_MAX;
        add_difference(differences,
                       (struct difference){{PROBE_VECTOR, offset, expected}, actual, testable});
    }
}

static bool is_excused(const struct comparison *comparison, guest_addr page, const uint8_t *theirs,
                       size_t index)
{
    return range_contains(comparison->end->signal_frame, page + index) ||
           is_header_copy(comparison, (const uint8_t *)page, theirs, index) ||
           poison_is_copy((const uint8_t *)page, theirs, PAGE_BYTES, index) ||
           poison_remains_at(page + index, theirs[index]);
}

/* Takes a few differing words at random. Taking the first would have an array sweep compare
 * memory once for every word. */
static void sample_page(struct comparison *comparison, guest_addr page, const uint8_t *theirs,
                        struct differences *differences)
{
    const uint8_t *ours = (const uint8_t *)page;
    struct difference chosen[WORDS_FROM_A_PAGE];
    size_t seen = 0;
    for (size_t offset = 0; offset < PAGE_BYTES; offset += WORD_BYTES) {
        uint32_t actual = word_at(ours + offset), expected = word_at(theirs + offset);
        bool differs = false, has_poison = false;
        for (size_t i = offset; actual != expected && i < offset + WORD_BYTES; i++) {
            if (ours[i] != theirs[i])
                *(is_excused(comparison, page, theirs, i) ? &has_poison : &differs) = true;
        }
        if (!differs)
            continue;
        size_t place = seen < WORDS_FROM_A_PAGE ? seen : random_below(comparison, seen + 1);
        seen++;
        if (place < WORDS_FROM_A_PAGE)
            chosen[place] =
                (struct difference){{PROBE_MEMORY, page + offset, expected}, actual, !has_poison};
    }
    for (size_t i = 0; i < MIN(seen, WORDS_FROM_A_PAGE); i++)
        add_difference(differences, chosen[i]);
}

/* Returns false for a page that neither side can read: pagemap lists guard pages as written. */
static bool read_page(const struct comparison *comparison, guest_addr page, uint8_t *bytes)
{
    int err = file_read_at(comparison->reference_fd, bytes, PAGE_BYTES, page);
    if (err && is_readable(page))
        slice_fail(OUTCOME_DIVERGED, "the master's memory at %#" PRIx64 " cannot be read: %s", page,
                   strerror(-err));
    return err == 0;
}

static void compare_piece(struct comparison *comparison, struct range piece,
                          struct differences *differences)
{
    static uint8_t theirs[PIECE_BYTES];
    bool is_read =
        file_read_at(comparison->reference_fd, theirs, range_bytes(piece), piece.start) == 0;
    size_t before = differences->count;
    for (guest_addr page = piece.start; page < piece.end && differences->count == before;
         page += PAGE_BYTES) {
        uint8_t *their_page = theirs + (page - piece.start);
        if (!is_read && !read_page(comparison, page, their_page))
            continue;
        if (!is_readable(page))
            slice_fail(OUTCOME_DIVERGED, "the master has memory at %#" PRIx64 ", and it has none",
                       page);
        comparison->counters->pages_compared++;
        if (memcmp((const void *)page, their_page, PAGE_BYTES) != 0)
            sample_page(comparison, page, their_page, differences);
    }
}

/* Compares in random order. After the first difference, it goes on about as long again. */
static void compare_pieces(struct comparison *comparison, struct ranges *pieces,
                           struct differences *differences)
{
    struct range *list = pieces->items;
    size_t count = pieces->count;
    size_t patience = SIZE_MAX;
    for (size_t i = 0; i < MIN(count, patience) && differences->count < DIFFERENCES_MAX; i++) {
        size_t other = i + random_below(comparison, count - i);
        struct range piece = list[other];
        list[other] = list[i];
        list[i] = piece;
        compare_piece(comparison, piece, differences);
        if (differences->count > 0 && patience == SIZE_MAX)
            patience = 2 * i + 16;
    }
}

/* Appends the parts of `ranges` that lie outside `covered`. Both are in address order. */
static void add_uncovered(struct ranges *pieces, const struct ranges *ranges,
                          const struct ranges *covered)
{
    size_t next = 0;
    EACH_ITEM (range, ranges) {
        guest_addr start = range->start;
        for (; next < covered->count && covered->items[next].start < range->end; next++) {
            const struct range *cover = &covered->items[next];
            comparison_add_pieces(pieces, (struct range){start, MAX(start, cover->start)});
            start = MAX(start, cover->end);
            if (cover->end > range->end)
                break;
        }
        comparison_add_pieces(pieces, (struct range){MIN(start, range->end), range->end});
    }
}

static void advise(void *unused, struct range range, int advice)
{
    (void)unused;
    syscall(SYS_madvise, range.start, range_bytes(range), advice);
}

static void compare_pages_only_we_wrote(struct comparison *comparison,
                                        struct differences *differences)
{
    struct regions regions = {0};
    struct ranges written = {0}, pieces = {0};
    struct pagemap map;
    bool is_read = pagemap_open(&map, 0) == 0 && address_space_read(0, &regions) == 0;
    if (is_read)
        holes_find(&map, &regions, advise, NULL);
    is_read = is_read && pagemap_find_written(&map, &regions, &written) >= 0;
    pagemap_close(&map);
    if (!is_read)
        slice_fail(OUTCOME_UNSUPPORTED, "it cannot read /proc/self/pagemap");
    if (comparison->master_pages.count > 0)
        qsort(comparison->master_pages.items, comparison->master_pages.count, sizeof(struct range),
              compare_first_members);
    add_uncovered(&pieces, &written, &comparison->master_pages);
    compare_pieces(comparison, &pieces, differences);
    free(regions.items);
    free(written.items);
    free(pieces.items);
}

void compare_memory(struct comparison *comparison, struct differences *differences)
{
    if (comparison->reference_fd < 0)
        comparison->reference_fd = source->open_reference();
    comparison->counters->memory_comparisons++;
    compare_pieces(comparison, &comparison->master_pages, differences);
    if (differences->count == 0)
        compare_pages_only_we_wrote(comparison, differences);
    LOG(LOG_BOUNDARY, "compared memory: found %zu differences", differences->count);
}

const char *difference_describe(const struct difference *difference)
{
    static char text[160];
    char place[64];
    if (difference->test.kind == PROBE_REGISTER)
        snprintf(place, sizeof place, "%s", register_names[difference->test.place]);
    else if (difference->test.kind == PROBE_VECTOR)
        snprintf(place, sizeof place, "byte %" PRIu64 " of the XSAVE area", difference->test.place);
    else
        snprintf(place, sizeof place, "the word at %#" PRIx64, difference->test.place);
    snprintf(text, sizeof text, "%s is %#" PRIx64 " in the slice and %#" PRIx64 " in the master",
             place, difference->actual, difference->test.expected);
    return text;
}
