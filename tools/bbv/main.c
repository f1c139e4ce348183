/* Basic block vectors for SimPoint: for each interval, the instructions that each block has run.
 *
 * A large program runs tens of thousands of blocks in every interval, too many for a slice's table
 * to pass on in time. So a part's data is an array of entries, then the names that they share,
 * its number of repetitions, and the log of -reuse.
 */
#include "../common/allocate.h"
#include "../common/text.h"
#include "reuse.h"

#include <utarray.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct name {
    const char *text;
    uint64_t part; /* the last whose text has it, at `offset` */
    uint32_t offset;
};

struct block {
    struct block_key key;
    struct name *function, *image;
    uint32_t function_offset;
};

enum {
    GROUP_BLOCKS = 1024,
};

/* Counts lie apart and close together, since every part ends by reading them all. */
struct group {
    uint64_t instructions[GROUP_BLOCKS];
    struct block blocks[GROUP_BLOCKS];
};

struct sizes {
    uint64_t entries, text_bytes;
};

static uint64_t interval = 100000000;
static bool watches_reuse;

/* What this lane has met. A block's row holds its number plus one, and a name's its struct. */
static sdbi_table *known_blocks, *known_names;
static UT_array groups = {.icd.sz = sizeof(void *)};
static size_t block_count;
static bool is_open; /* a part */
static uint64_t repetitions;

static const sdbi_option options[] = {
    {"interval", SDBI_OPTION_COUNT, &interval, "N", "instructions in an interval, such as 100M"},
    {"reuse", SDBI_OPTION_FLAG, &watches_reuse, NULL,
     "also sample the reuse of data, for regions that estimate a large cache's misses"},
    {0},
};

static void setup(void)
{
    if (interval == 0)
        sdbi_refuse("-interval takes at least 1 instruction");
    if (sdbi_region_count() > 0)
        sdbi_refuse("bbv profiles a run without gaps, to choose regions from: leave -regions out");
    sdbi_need_intervals(interval);
    known_blocks = sdbi_total_table(1, SDBI_SUM);
    known_names = sdbi_total_table(sizeof(struct name) / sizeof(uint64_t), SDBI_SUM);
    vectors_init(interval);
    if (watches_reuse)
        reuse_setup();
}

static struct name *find_name(const char *text)
{
    struct name *name = (struct name *)sdbi_table_row(known_names, &text, sizeof text)->columns;
    name->text = text;
    return name;
}

static struct group *group_of(size_t number)
{
    return *(struct group **)_utarray_eltptr(&groups, number / GROUP_BLOCKS);
}

static void add_block(struct block_key key, const char *path)
{
    if (block_count % GROUP_BLOCKS == 0)
        utarray_push_back(&groups, &(struct group *){allocate(1, sizeof(struct group))});
    sdbi_function *function = sdbi_function_at(key.address);
    group_of(block_count)->blocks[block_count % GROUP_BLOCKS] = (struct block){
        key, find_name(function != NULL ? sdbi_function_name(function) : ""), find_name(path),
        function != NULL ? (uint32_t)(key.address - sdbi_function_address(function)) : 0};
    block_count++;
}

static void instrument(sdbi_block *code)
{
    uint64_t address = sdbi_block_origin(code);
    const sdbi_image *image = sdbi_image_at(address);
    const char *path = image != NULL ? sdbi_image_path(image) : "";
    /* After an execve, one library may lie at another place that overlaps the first. And one path
     * may hold several builds. */
    uint64_t seed = image != NULL ? sdbi_image_bias(image) ^ sdbi_image_id(image) : 0;
    struct block_key key = {address, XXH3_64bits_withSeed(path, strlen(path), seed)};
    uint64_t *known = sdbi_table_row(known_blocks, &key, sizeof key)->columns;
    if (*known == 0) {
        add_block(key, path);
        *known = block_count;
    }
    size_t number = *known - 1;
    sdbi_count(sdbi_before(sdbi_block_insn(code, 0)),
               &group_of(number)->instructions[number % GROUP_BLOCKS], sdbi_block_length(code));
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(code, i)) != NULL; i++) {
        if (sdbi_insn_repeat_mask(insn) != 0)
            sdbi_count(sdbi_on_repeat(insn), &repetitions, 1);
        if (watches_reuse)
            reuse_instrument(insn);
    }
}

/* A slice that has failed leaves its counts behind. */
static void slice_begin(void *state)
{
    (void)state;
    for (size_t first = 0; is_open && first < block_count; first += GROUP_BLOCKS)
        memset(group_of(first)->instructions, 0, sizeof group_of(first)->instructions);
    repetitions = 0;
    reuse_begin_slice();
    is_open = true;
}

static uint32_t place_name(struct name *name, uint64_t part, UT_string *text)
{
    if (name->part != part) {
        name->part = part;
        name->offset = (uint32_t)utstring_len(text);
        append_bytes(text, name->text, strlen(name->text) + 1);
    }
    return name->offset;
}

static void slice_end(void *state)
{
    static uint64_t part;
    struct sizes *sizes = state;
    UT_string text;
    utstring_init(&text);
    part++;
    for (size_t number = 0; number < block_count; number++) {
        uint64_t *instructions = &group_of(number)->instructions[number % GROUP_BLOCKS];
        if (*instructions == 0)
            continue;
        const struct block *block = &group_of(number)->blocks[number % GROUP_BLOCKS];
        struct entry entry = {block->key, *instructions, .function_offset = block->function_offset,
                              .hint = (uint32_t)number};
        entry.function = place_name(block->function, part, &text);
        entry.image = place_name(block->image, part, &text);
        sdbi_data_write(&entry, sizeof entry);
        *instructions = 0;
        sizes->entries++;
    }
    sdbi_data_write(utstring_body(&text), sizes->text_bytes = utstring_len(&text));
    sdbi_data_write(&repetitions, sizeof repetitions);
    if (watches_reuse)
        reuse_write_log();
    utstring_done(&text);
    is_open = false;
}

static void reduce(void *total, const void *slice)
{
    (void)total;
    const struct sizes *sizes = slice;
    size_t size = sizes->entries * sizeof(struct entry) + sizes->text_bytes;
    struct entry *entries = allocate(size, 1);
    sdbi_data_read(entries, size);
    struct work work = {0}; /* older parts lack it */
    sdbi_data_read(&work.repetitions, sizeof work.repetitions);
    reuse_read_log(work.misses);
    vectors_add_part(entries, sizes->entries, (const char *)(entries + sizes->entries), &work);
    free(entries);
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    struct vector_counts counts = vectors_finish();
    sdbi_report_count(out, "instructions", counts.instructions);
    sdbi_report_integer(out, "interval", interval);
    sdbi_report_count(out, "intervals", counts.intervals);
    sdbi_report_integer(out, "blocks", counts.blocks);
}

SDBI_TOOL(.name = "bbv",
          .summary = "Writes basic block vectors for `superdbi simpoint` or SimPoint to -o FILE, "
                     "and each block's\naddress and function to FILE.map.",
          .options = options, .setup = setup, .state_size = sizeof(struct sizes),
          .instrument = instrument, .slice_begin = slice_begin, .slice_end = slice_end,
          .reduce = reduce, .report = report);
