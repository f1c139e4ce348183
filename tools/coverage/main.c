/* Which code has run: blocks in drcov's format, and source lines in lcov's. */
#include "../common/allocate.h"
#include "lines.h"

#include <string.h>
#include <utlist.h>

/* An image that this lane has met. */
struct known_image {
    const sdbi_image *image;
    const sdbi_row *lines; /* or NULL */
    struct known_image *next;
};

static const char *lcov_name;
static bool has_system_lines;
static sdbi_output *lcov;
static sdbi_table *slice_blocks, *total_blocks, *slice_lines, *total_lines;

static const sdbi_option options[] = {
    {"lcov", SDBI_OPTION_TEXT, &lcov_name, "FILE", "write source lines in lcov's format"},
    {"system", SDBI_OPTION_FLAG, &has_system_lines, NULL,
     "with -lcov: those of the libraries under /lib and /usr/lib too"},
    {0},
};

static void setup(void)
{
    lcov = lcov_name != NULL ? sdbi_output_create(lcov_name) : NULL;
    slice_blocks = sdbi_slice_table(1, SDBI_SUM);
    total_blocks = sdbi_total_table(1, SDBI_SUM);
    slice_lines = sdbi_slice_table(1, SDBI_SUM);
    total_lines = sdbi_total_table(1, SDBI_SUM);
}

static bool is_system_library(const sdbi_image *image)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"};
    bool is_inside = false;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        is_inside |= strncmp(sdbi_image_path(image), folders[i], strlen(folders[i])) == 0;
    return is_inside && !sdbi_image_is_main(image);
}

static const sdbi_row *find_lines(sdbi_image *image)
{
    static struct known_image *images;
    struct known_image *known;
    LL_SEARCH_SCALAR(images, known, image, image);
    if (known == NULL) {
        known = allocate(1, sizeof *known);
        known->image = image;
        if (has_system_lines || !is_system_library(image))
            known->lines = lines_row(slice_lines, image);
        LL_PREPEND(images, known);
    }
    return known->lines;
}

/* Neither format has a place for code that lies in no file. */
static void instrument(sdbi_block *block)
{
    sdbi_image *image = sdbi_image_at(sdbi_block_address(block));
    if (image == NULL) {
        sdbi_block_add(block, (sdbi_field){0}, sdbi_block_length(block));
        return;
    }
    sdbi_point start = sdbi_before(sdbi_block_insn(block, 0));
    sdbi_count(start, blocks_row(slice_blocks, image, block)->columns, 1);
    const sdbi_row *lines = lcov != NULL ? find_lines(image) : NULL;
    if (lines != NULL)
        sdbi_count(start, lines->columns, 1);
}

static void combine(void *total, const void *other)
{
    *(uint64_t *)total += *(const uint64_t *)other;
}

static void reduce(void *total, const void *slice)
{
    combine(total, slice);
    uint64_t new_blocks = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(slice_blocks, row)) != NULL;) {
        uint64_t *runs = sdbi_table_row(total_blocks, row->key, row->key_size)->columns;
        new_blocks += *runs == 0;
        *runs += row->columns[0];
    }
    sdbi_table_reduce(total_lines, slice_lines);
    sdbi_plot("new blocks a second", (double)new_blocks, 0);
}

static void report(const void *total, sdbi_report *out)
{
    struct block_list blocks = blocks_list(total_blocks);
    sdbi_report_integer(out, "blocks", blocks.count);
    sdbi_report_count(out, "instructions_in_no_file", *(const uint64_t *)total);
    if (lcov != NULL)
        lines_report(out, sdbi_report_file(out, lcov), total_lines, blocks);
    blocks_report(out, blocks);
    FILE *file = sdbi_report_output(out);
    if (file != NULL)
        blocks_write_drcov(file, blocks);
    free(blocks.items);
}

SDBI_TOOL(.name = "coverage",
          .summary = "Finds the code that runs. -o writes its blocks in drcov's format, for "
                     "Lighthouse.",
          .options = options, .setup = setup, .state_size = sizeof(uint64_t),
          .instrument = instrument, .reduce = reduce, .report = report, .combine = combine);
