#include "blocks.h"

#include "../common/rows.h"
#include "../common/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    IMAGES_SHOWN = 10,
};

struct drcov_block {
    uint32_t offset;
    uint16_t size, image;
};

const sdbi_row *blocks_row(sdbi_table *table, const sdbi_image *image, sdbi_block *block)
{
    const sdbi_insn *last = sdbi_block_insn(block, sdbi_block_length(block) - 1);
    uint64_t start = sdbi_image_start(image), address = sdbi_block_address(block);
    uint64_t id = sdbi_image_id(image);
    size_t size = sizeof(struct block_key) + strlen(sdbi_image_path(image)) + 1 + sizeof id;
    struct block_key *key = allocate(1, size);
    *key = (struct block_key){start, sdbi_image_end(image) - start, address - start,
                              sdbi_insn_address(last) + sdbi_insn_size(last) - address};
    memcpy(stpcpy(key->path, sdbi_image_path(image)) + 1, &id, sizeof id);
    const sdbi_row *row = sdbi_table_row(table, key, size);
    free(key);
    return row;
}

static int compare_with_image(const struct block *block, const char *path, uint64_t image_id)
{
    int order = strcmp(block->key->path, path);
    return order != 0 ? order : compare_numbers(block->image_id, image_id);
}

static int compare_places(const struct block *a, const struct block *b)
{
    int order = compare_with_image(a, b->key->path, b->image_id);
    order = order != 0 ? order : compare_numbers(a->key->offset, b->key->offset);
    return order != 0 ? order : compare_numbers(a->key->size, b->key->size);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    int order = compare_places(a, b);
    return order != 0 ? order : compare_numbers(a->key->image_start, b->key->image_start);
}

/* In stored parts that have no id, the image's size stands for it, in the tables of lines too. */
static struct block read_block(const sdbi_row *row)
{
    const struct block_key *key = row->key;
    return (struct block){key, number_after(row, key->path, key->image_size), row->columns[0]};
}

struct block_list blocks_list(const sdbi_table *table)
{
    size_t filled = 0;
    struct block_list list = {.items = allocate(count_rows(table), sizeof *list.items)};
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(table, row)) != NULL;)
        list.items[filled++] = read_block(row);
    qsort(list.items, filled, sizeof *list.items, compare_blocks);
    for (size_t i = 0; i < filled; i++) {
        if (list.count > 0 && compare_places(&list.items[list.count - 1], &list.items[i]) == 0)
            list.items[list.count - 1].runs += list.items[i].runs;
        else
            list.items[list.count++] = list.items[i];
    }
    return list;
}

struct block_list blocks_of_image(struct block_list all, const char *path, uint64_t image_id)
{
    size_t first = 0, end;
    while (first < all.count && compare_with_image(&all.items[first], path, image_id) < 0)
        first++;
    for (end = first; end < all.count && compare_with_image(&all.items[end], path, image_id) == 0;)
        end++;
    return (struct block_list){all.items + first, end - first};
}

/* Takes the first image's blocks off `rest`. */
static struct block_list take_image(struct block_list *rest)
{
    struct block_list image = blocks_of_image(*rest, rest->items->key->path, rest->items->image_id);
    *rest = (struct block_list){rest->items + image.count, rest->count - image.count};
    return image;
}

/* Blocks overlap where one is entered in the middle of another. */
static uint64_t count_bytes(struct block_list image)
{
    uint64_t bytes = 0, reached = 0;
    for (const struct block *block = image.items; block < image.items + image.count; block++) {
        uint64_t end = MAX(reached, block->key->offset + block->key->size);
        bytes += end - MAX(reached, block->key->offset);
        reached = end;
    }
    return bytes;
}

void blocks_report(sdbi_report *out, struct block_list all)
{
    sdbi_report_list(out, "images", IMAGES_SHOWN);
    while (all.count > 0) {
        struct block_list image = take_image(&all);
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "blocks", image.count);
        sdbi_report_count(out, "bytes", count_bytes(image));
        sdbi_report_text(out, "image", image.items->key->path);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
}

void blocks_write_drcov(FILE *file, struct block_list all)
{
    size_t count = 0;
    for (struct block_list rest = all; rest.count > 0; count++)
        take_image(&rest);
    if (count > UINT16_MAX)
        sdbi_refuse("drcov's format holds %d images at most", UINT16_MAX);
    fprintf(file,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %zu\n"
            "Columns: id, base, end, entry, path\n",
            count);
    struct block_list rest = all;
    for (size_t number = 0; rest.count > 0; number++) {
        const struct block_key *key = take_image(&rest).items->key;
        char *path = make_one_field(format_text("%s", key->path));
        fprintf(file, "%3zu, 0x%016" PRIx64 ", 0x%016" PRIx64 ", 0x%016x, %s\n", number,
                key->image_start, key->image_start + key->image_size, 0, path);
        free(path);
    }
    fprintf(file, "BB Table: %zu bbs\n", all.count);
    for (uint16_t number = 0; all.count > 0; number++) {
        struct block_list image = take_image(&all);
        for (const struct block *block = image.items; block < image.items + image.count; block++)
            fwrite(&(struct drcov_block){(uint32_t)block->key->offset, (uint16_t)block->key->size,
                                         number},
                   sizeof(struct drcov_block), 1, file);
    }
}
