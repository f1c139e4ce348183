/* Exact reuse distances: how many other lines lie between two touches of a line. A fully
 * associative LRU cache of N lines hits just where that is below N.
 *
 * A slice knows every distance but that of its first touch of each line. It logs those touches, and
 * at its end all its lines in the order of their last. `reduce` replays both on the whole run's
 * stack.
 */
#include "../common/allocate.h"
#include "../common/reuse_stack.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <utarray.h>

enum {
    DISTANCES_IN_A_ROW = 512,
    SMALLEST_SHOWN_BYTES = 4096,
    SIZES_SHOWN = 32,
    PLOTTED_BYTES = 1 << 20,
};

struct __attribute__((packed)) record {
    uint64_t address;
    uint32_t size;
};

struct counts {
    uint64_t instructions, references, first_touches;
};

static uint64_t line_bytes = 64;
static unsigned line_shift;
static sdbi_buffer *buffer;

/* Rows of counts by distance, keyed by their first distance. */
static sdbi_table *slice_distances, *total_distances;
static UT_array slice_rows = {.icd.sz = sizeof(uint64_t *)};
static struct stack slice_stack, whole_stack;

static const sdbi_option options[] = {
    {"line", SDBI_OPTION_NUMBER, &line_bytes, "BYTES", "the size of a line, or of a page"},
    {0},
};

static uint64_t *find_count(sdbi_table *table, uint64_t distance)
{
    uint64_t first = distance - distance % DISTANCES_IN_A_ROW;
    return &sdbi_table_row(table, &first, sizeof first)->columns[distance - first];
}

static void count_in_slice(uint64_t distance)
{
    size_t number = distance / DISTANCES_IN_A_ROW;
    if (number >= utarray_len(&slice_rows))
        utarray_resize(&slice_rows, number + 1);
    uint64_t **row = _utarray_eltptr(&slice_rows, number);
    if (*row == NULL)
        *row = find_count(slice_distances, number * DISTANCES_IN_A_ROW);
    (*row)[distance % DISTANCES_IN_A_ROW]++;
}

static void log_line(uint64_t line)
{
    sdbi_data_write(&line, sizeof line);
}

static void take(const void *records, size_t count)
{
    struct counts *counts = sdbi_state();
    for (const struct record *record = records; count > 0; record++, count--) {
        uint64_t line = record->address >> line_shift;
        uint64_t lines = ((record->address & (line_bytes - 1)) + record->size - 1) >> line_shift;
        counts->references += ++lines;
        for (; lines > 0; line++, lines--) {
            uint64_t distance = stack_touch(&slice_stack, line);
            if (distance != NEVER_TOUCHED) {
                count_in_slice(distance);
                continue;
            }
            counts->first_touches++;
            log_line(line);
        }
    }
}

static void setup(void)
{
    if (line_bytes < 2 || line_bytes > 1 << 30 || !powerof2(line_bytes))
        sdbi_refuse("-line takes a power of two from 2 to 2^30, not %" PRIu64, line_bytes);
    line_shift = (unsigned)__builtin_ctzll(line_bytes);
    sdbi_need_regions();
    buffer = sdbi_buffer_create(sizeof(struct record), take);
    slice_distances = sdbi_slice_table(DISTANCES_IN_A_ROW, SDBI_SUM);
    total_distances = sdbi_total_table(DISTANCES_IN_A_ROW, SDBI_SUM);
}

static void instrument(sdbi_block *block)
{
    sdbi_block_add(block, SDBI_FIELD(struct counts, instructions), sdbi_block_length(block));
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        for (size_t operand = 0; operand < sdbi_insn_memory_count(insn); operand++)
            SDBI_RECORD(sdbi_on_access(insn, operand), buffer,
                        SDBI_MEMBER(struct record, address, sdbi_address(operand)),
                        SDBI_MEMBER(struct record, size, sdbi_size(operand)));
    }
}

static void slice_begin(void *state)
{
    (void)state;
    stack_drain(&slice_stack, NULL);
    utarray_clear(&slice_rows);
}

static void slice_end(void *state)
{
    (void)state;
    stack_drain(&slice_stack, log_line);
}

static uint64_t count_hits(const sdbi_table *distances, uint64_t lines)
{
    uint64_t hits = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(distances, row)) != NULL;) {
        uint64_t first = *(const uint64_t *)row->key;
        for (size_t i = 0; i < DISTANCES_IN_A_ROW && first + i < lines; i++)
            hits += row->columns[i];
    }
    return hits;
}

static void combine(void *total, const void *other)
{
    struct counts *sum = total;
    const struct counts *part = other;
    sum->instructions += part->instructions;
    sum->references += part->references;
    sum->first_touches += part->first_touches;
}

static void reduce(void *total, const void *slice)
{
    struct counts part = *(const struct counts *)slice;
    uint64_t line, unsure = part.first_touches;
    for (uint64_t number = 0; sdbi_data_read(&line, sizeof line) > 0; number++) {
        uint64_t distance = stack_touch(&whole_stack, line);
        if (number >= unsure || distance == NEVER_TOUCHED)
            continue;
        ++*find_count(slice_distances, distance);
        part.first_touches--;
    }
    if (!sdbi_this_part().is_counted)
        return;
    combine(total, &part);
    sdbi_table_reduce(total_distances, slice_distances);
    if (part.references > 0)
        sdbi_plot(
            "miss ratio of 1 MiB",
            (double)(part.references - count_hits(slice_distances, PLOTTED_BYTES / line_bytes)),
            (double)part.references);
}

static uint64_t find_longest_distance(void)
{
    uint64_t longest = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(total_distances, row)) != NULL;) {
        for (size_t i = 0; i < DISTANCES_IN_A_ROW; i++)
            longest = row->columns[i] > 0 ? MAX(longest, *(const uint64_t *)row->key + i) : longest;
    }
    return longest;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

static void write_curve(FILE *file, const struct counts *sum, const char *quality)
{
    if (strcmp(quality, "exact") != 0)
        fprintf(file, "# result: %s\n", quality);
    fputs("distance,references,cache_bytes,misses,miss_ratio\n", file);
    uint64_t misses = sum->references, longest = find_longest_distance();
    for (uint64_t distance = 0; distance <= longest; distance++) {
        uint64_t count = *find_count(total_distances, distance);
        misses -= count;
        if (count > 0)
            fprintf(file, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%.9g\n", distance, count,
                    (distance + 1) * line_bytes, misses, ratio(misses, sum->references));
    }
}

static void report(const void *total, sdbi_report *out)
{
    const struct counts *sum = total;
    sdbi_report_count(out, "references", sum->references);
    sdbi_report_count(out, "first_touches", sum->first_touches);
    sdbi_report_count(out, "instructions", sum->instructions);
    sdbi_report_integer(out, "line_bytes", line_bytes);
    sdbi_report_list(out, "caches", SIZES_SHOWN);
    uint64_t misses = UINT64_MAX;
    for (uint64_t lines = MAX(1, SMALLEST_SHOWN_BYTES / line_bytes);
         misses > sum->first_touches && lines <= 2 * (uint64_t)STACK_LINES_MAX; lines *= 2) {
        misses = sum->references - count_hits(total_distances, lines);
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "bytes", lines * line_bytes);
        sdbi_report_count(out, "misses", misses);
        sdbi_report_real(out, "miss_ratio", ratio(misses, sum->references));
        sdbi_report_real(out, "mpki", 1000 * ratio(misses, sum->instructions));
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    FILE *file = sdbi_report_output(out);
    if (file != NULL)
        write_curve(file, sum, sdbi_report_quality(out));
}

SDBI_TOOL(.name = "reuse",
          .summary = "Finds the exact reuse distance of every data access. -o writes them as CSV, "
                     "with the miss ratio\nof every size of fully associative LRU cache.",
          .options = options, .setup = setup, .state_size = sizeof(struct counts),
          .instrument = instrument, .slice_begin = slice_begin, .slice_end = slice_end,
          .reduce = reduce, .report = report, .combine = combine);
