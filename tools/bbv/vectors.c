#include "vectors.h"

#include "../common/text.h"

#include <inttypes.h>
#include <utarray.h>

enum {
    PAIR_MAX_BYTES = 48,
    HINTS = 1 << 21,
};

/* A block of the interval in hand that has no id yet. */
struct newcomer {
    const sdbi_row *row;
    char *names;
};

/* The block that last came with a hint. Looking in the table misses the host's caches. */
struct hinted {
    struct block_key key;
    uint64_t id; /* or 0 */
};

/* A row's columns. */
enum {
    COLUMN_ID,
    COLUMN_UNTIL_NUMBERED, /* its instructions */
    COLUMNS,
};

static struct {
    uint64_t interval;
    sdbi_stream *file, *map;
    sdbi_table *blocks;
    UT_array hinted; /* by hint */
    bool has_begun;
    uint64_t start, in_hand; /* the first interval's offset, and this one's number */
    UT_array instructions;   /* in it, by id less one */
    struct work work;        /* in it */
    UT_array newcomers;
    struct vector_counts written;
} vectors = {.instructions.icd.sz = sizeof(uint64_t),
             .hinted.icd.sz = sizeof(struct hinted),
             .newcomers.icd.sz = sizeof(struct newcomer)};

void vectors_init(uint64_t interval)
{
    vectors.interval = interval;
    vectors.blocks = sdbi_total_table(COLUMNS, SDBI_SUM);
    vectors.file = sdbi_stream_create(NULL, SDBI_STREAM_OF_REDUCE);
    vectors.map = sdbi_stream_beside(vectors.file, ".map");
}

/* Later runs need the same. Odd characters are escaped as in a URL. */
static void write_variables(const char *variable)
{
    if (variable == NULL)
        sdbi_stream_print(vectors.map, "# env unknown\n");
    for (; variable != NULL && *variable != '\0'; variable++) {
        sdbi_stream_print(vectors.map, "# env ");
        for (; *variable != '\0'; variable++) {
            unsigned char byte = (unsigned char)*variable;
            sdbi_stream_print(vectors.map,
                              byte > ' ' && byte < 0x7f && byte != '%' ? "%c" : "%%%02X", byte);
        }
        sdbi_stream_print(vectors.map, "\n");
    }
}

static void begin(uint64_t start)
{
    vectors.has_begun = true;
    vectors.start = start;
    sdbi_stream_print(vectors.map,
                      "# superdbi block map, version 1\n# process %" PRIu64 "\n# start %" PRIu64
                      "\n",
                      sdbi_process_number(), start);
    write_variables(sdbi_kept_variables());
    sdbi_stream_print(vectors.map, "# id\taddress\tfunction\timage\n");
}

static int compare_newcomers(const void *left, const void *right)
{
    const struct block_key *a = ((const struct newcomer *)left)->row->key;
    const struct block_key *b = ((const struct newcomer *)right)->row->key;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->image_hash > b->image_hash) - (a->image_hash < b->image_hash);
}

/* By address, since the order in which they come depends on the slicing. */
static void number_newcomers(void)
{
    if (utarray_len(&vectors.newcomers) > 0)
        utarray_sort(&vectors.newcomers, compare_newcomers);
    for (struct newcomer *each = NULL; (each = utarray_next(&vectors.newcomers, each)) != NULL;) {
        utarray_push_back(&vectors.instructions, &each->row->columns[COLUMN_UNTIL_NUMBERED]);
        each->row->columns[COLUMN_ID] = ++vectors.written.blocks;
        sdbi_stream_print(vectors.map, "%" PRIu64 "\t0x%" PRIx64 "\t%s\n", vectors.written.blocks,
                          ((const struct block_key *)each->row->key)->address, each->names);
        free(each->names);
    }
    utarray_clear(&vectors.newcomers);
}

/* It goes in the map, since a vector's counts must add up to its interval's length. */
static void write_work(void)
{
    const struct work *work = &vectors.work;
    if (work->repetitions > 0)
        sdbi_stream_print(vectors.map, "# rep %" PRIu64 " %" PRIu64 "\n", vectors.written.intervals,
                          work->repetitions);
    if (work->misses[0] > 0) {
        sdbi_stream_print(vectors.map, "# reuse %" PRIu64, vectors.written.intervals);
        for (size_t i = 0; i < CACHE_SIZES; i++)
            sdbi_stream_print(vectors.map, " %" PRIu64, work->misses[i]);
        sdbi_stream_print(vectors.map, "\n");
    }
    vectors.work = (struct work){0};
}

static void write_vector(void)
{
    number_newcomers();
    write_work();
    uint64_t *instructions = utarray_front(&vectors.instructions), sum = 0;
    for (size_t i = 0; i < utarray_len(&vectors.instructions); i++) {
        if (instructions[i] == 0)
            continue;
        char text[PAIR_MAX_BYTES] = {sum == 0 ? 'T' : ' ', ':'};
        char *end = put_number(put_number(text + 2, i + 1, 10, ':'), instructions[i], 10, '\0') - 1;
        sdbi_stream_write(vectors.file, text, (size_t)(end - text));
        sum += instructions[i];
        instructions[i] = 0;
    }
    sdbi_stream_write(vectors.file, "\n", sum > 0);
    vectors.written.intervals += sum > 0;
    vectors.written.instructions += sum;
}

static char *name_block(const struct entry *entry, const char *text)
{
    char *function =
        text[entry->function] != '\0'
            ? format_text("%s+0x%" PRIx32, text + entry->function, entry->function_offset)
            : format_text("???");
    char *image = format_text("%s", text[entry->image] != '\0' ? text + entry->image : "???");
    char *names = format_text("%s\t%s", make_one_field(function), make_one_field(image));
    free(function);
    free(image);
    return names;
}

static struct hinted *find_hinted(unsigned hint)
{
    if (hint >= utarray_len(&vectors.hinted))
        utarray_resize(&vectors.hinted, hint + 1);
    return _utarray_eltptr(&vectors.hinted, hint);
}

/* Returns the block's id. If it has none yet, keeps its instructions and returns 0. */
static uint64_t look_up(const struct entry *entry, const char *text)
{
    const sdbi_row *row = sdbi_table_row(vectors.blocks, &entry->key, sizeof entry->key);
    if (row->columns[COLUMN_ID] != 0)
        return row->columns[COLUMN_ID];
    if (row->columns[COLUMN_UNTIL_NUMBERED] == 0)
        utarray_push_back(&vectors.newcomers, &((struct newcomer){row, name_block(entry, text)}));
    row->columns[COLUMN_UNTIL_NUMBERED] += entry->instructions;
    return 0;
}

void vectors_add_part(const struct entry *entries, size_t count, const char *text,
                      const struct work *work)
{
    uint64_t offset = sdbi_this_part().offset;
    if (!vectors.has_begun)
        begin(offset);
    if ((offset - vectors.start) / vectors.interval != vectors.in_hand)
        write_vector();
    vectors.in_hand = (offset - vectors.start) / vectors.interval;
    vectors.work.repetitions += work->repetitions;
    for (size_t i = 0; i < CACHE_SIZES; i++)
        vectors.work.misses[i] += work->misses[i];
    uint64_t *instructions = utarray_front(&vectors.instructions);
    size_t earlier = utarray_len(&vectors.newcomers);
    uint64_t sum = 0;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        struct hinted *hinted = find_hinted(entry->hint % HINTS);
        if (hinted->id == 0 || memcmp(&hinted->key, &entry->key, sizeof entry->key) != 0)
            *hinted = (struct hinted){entry->key, look_up(entry, text)};
        if (hinted->id != 0 && instructions != NULL)
            instructions[hinted->id - 1] += entry->instructions;
        sum += entry->instructions;
    }
    sdbi_plot_instructions(sum);
    sdbi_plot("new blocks a second", (double)(utarray_len(&vectors.newcomers) - earlier), 0);
}

struct vector_counts vectors_finish(void)
{
    if (!vectors.has_begun && sdbi_process_number() == 0)
        begin(0);
    write_vector();
    return vectors.written;
}
