#include "lines.h"

#include "../common/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <utarray.h>
#include <uthash.h>

enum {
    LONGEST_BLOCK_BYTES = 4096,
};

/* Where a statement or a function starts. Names are offsets in the key's text. */
struct entry {
    uint32_t offset, line;
    uint32_t file, function; /* the latter is 0 for a statement */
};

/* The text follows the entries, and starts with the image's path. */
struct table_key {
    uint64_t image_id, count;
    struct entry entries[];
};

struct name {
    const char *given;
    uint32_t offset;
    UT_hash_handle hh;
};

struct packer {
    uint64_t image_start;
    UT_string entries, text;
    struct name *names;
};

/* An entry with its runs. */
struct line {
    const char *file, *function; /* the latter is empty for a statement */
    unsigned number;
    uint64_t runs;
};

static uint32_t pack_name(struct packer *packer, const char *given)
{
    struct name *name;
    HASH_FIND_PTR(packer->names, &given, name);
    if (name != NULL)
        return name->offset;
    name = allocate(1, sizeof *name);
    name->given = given;
    name->offset = (uint32_t)utstring_len(&packer->text);
    HASH_ADD_PTR(packer->names, given, name);
    append_bytes(&packer->text, given, strlen(given) + 1);
    return name->offset;
}

static void pack_entry(struct packer *packer, uint64_t address, sdbi_source source,
                       const char *function)
{
    if (source.file == NULL || source.line == 0)
        return;
    struct entry entry = {(uint32_t)(address - packer->image_start), source.line,
                          pack_name(packer, source.file),
                          function != NULL ? pack_name(packer, function) : 0};
    append_bytes(&packer->entries, &entry, sizeof entry);
}

static void pack_statement(void *packer, uint64_t address, sdbi_source source)
{
    pack_entry(packer, address, source, NULL);
}

static void free_names(struct name *names)
{
    struct name *name = names;
    HASH_CLEAR(hh, names);
    while (name != NULL) {
        struct name *next = name->hh.next;
        free(name);
        name = next;
    }
}

const sdbi_row *lines_row(sdbi_table *table, sdbi_image *image)
{
    struct packer packer = {.image_start = sdbi_image_start(image)};
    struct table_key head = {.image_id = sdbi_image_id(image)};
    utstring_init(&packer.entries);
    utstring_init(&packer.text);
    append_bytes(&packer.entries, &head, sizeof head);
    pack_name(&packer, sdbi_image_path(image));
    sdbi_image_each_line(image, pack_statement, &packer);
    const sdbi_function *function;
    for (size_t i = 0; (function = sdbi_image_function(image, i)) != NULL; i++)
        pack_entry(&packer, sdbi_function_address(function),
                   sdbi_source_at(sdbi_function_address(function)), sdbi_function_symbol(function));
    head.count = (utstring_len(&packer.entries) - sizeof head) / sizeof *head.entries;
    memcpy(utstring_body(&packer.entries), &head, sizeof head);
    utstring_concat(&packer.entries, &packer.text);
    const sdbi_row *row = head.count > 0 ? sdbi_table_row(table, utstring_body(&packer.entries),
                                                          utstring_len(&packer.entries))
                                         : NULL;
    utstring_done(&packer.entries);
    utstring_done(&packer.text);
    free_names(packer.names);
    return row;
}

/* The runs of the instruction at `offset`. */
static uint64_t count_runs(struct block_list image, uint64_t offset)
{
    size_t low = 0, high = image.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        *(image.items[middle].key->offset <= offset ? &low : &high) =
            middle + (image.items[middle].key->offset <= offset);
    }
    uint64_t runs = 0;
    while (low-- > 0 && offset - image.items[low].key->offset < LONGEST_BLOCK_BYTES) {
        if (offset - image.items[low].key->offset < image.items[low].key->size)
            runs += image.items[low].runs;
    }
    return runs;
}

/* A file's functions come before its statements. */
static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int order = strcmp(a->file, b->file);
    order = order != 0 ? order : (*a->function == '\0') - (*b->function == '\0');
    order = order != 0 ? order : (a->number > b->number) - (a->number < b->number);
    return order != 0 ? order : strcmp(a->function, b->function);
}

/* Appends `from`, in order and with each line once: with the most of its runs, or with their sum.
 */
static void fold_lines(UT_array *into, UT_array *from, bool adds_up)
{
    if (utarray_len(from) > 0)
        utarray_sort(from, compare_lines);
    struct line *last = NULL;
    for (const struct line *line = NULL; (line = utarray_next(from, line)) != NULL;) {
        if (last != NULL && compare_lines(last, line) == 0) {
            last->runs = adds_up ? last->runs + line->runs : MAX(last->runs, line->runs);
            continue;
        }
        utarray_push_back(into, line);
        last = utarray_back(into);
    }
    utarray_done(from);
}

static void list_lines(UT_array *lines, const sdbi_table *table, struct block_list blocks)
{
    UT_array of_all = {.icd = lines->icd};
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(table, row)) != NULL;) {
        const struct table_key *key = row->key;
        const char *text = (const char *)(key->entries + key->count);
        struct block_list image = blocks_of_image(blocks, text, key->image_id);
        UT_array of_image = {.icd = lines->icd};
        for (const struct entry *entry = key->entries; entry < key->entries + key->count; entry++)
            utarray_push_back(&of_image,
                              &((struct line){text + entry->file,
                                              entry->function != 0 ? text + entry->function : "",
                                              entry->line, count_runs(image, entry->offset)}));
        fold_lines(&of_all, &of_image, false);
    }
    fold_lines(lines, &of_all, true);
}

static void write_name(FILE *file, const char *name)
{
    char *field = make_one_field(format_text("%s", name));
    fprintf(file, "%s\n", field);
    free(field);
}

/* Returns the first line of the next source file. */
static const struct line *write_source(FILE *file, const struct line *first, const struct line *end)
{
    size_t found[2] = {0}, hit[2] = {0};
    fputs("TN:\nSF:", file);
    write_name(file, first->file);
    const struct line *line = first;
    for (; line < end && strcmp(line->file, first->file) == 0; line++) {
        bool is_function = *line->function != '\0';
        found[is_function]++;
        hit[is_function] += line->runs > 0;
        if (!is_function) {
            fprintf(file, "DA:%u,%" PRIu64 "\n", line->number, line->runs);
            continue;
        }
        fprintf(file, "FN:%u,", line->number);
        write_name(file, line->function);
        fprintf(file, "FNDA:%" PRIu64 ",", line->runs);
        write_name(file, line->function);
    }
    fprintf(file, "FNF:%zu\nFNH:%zu\nLF:%zu\nLH:%zu\nend_of_record\n", found[true], hit[true],
            found[false], hit[false]);
    return line;
}

void lines_report(sdbi_report *out, FILE *file, const sdbi_table *table, struct block_list blocks)
{
    UT_array lines = {.icd.sz = sizeof(struct line)};
    list_lines(&lines, table, blocks);
    uint64_t found = 0, hit = 0;
    for (const struct line *line = NULL; (line = utarray_next(&lines, line)) != NULL;) {
        found += *line->function == '\0';
        hit += *line->function == '\0' && line->runs > 0;
    }
    sdbi_report_integer(out, "lines", found);
    sdbi_report_integer(out, "lines_hit", hit);
    if (found == 0)
        sdbi_report_text(out, "note", "no code that ran has a line table; compile it with -g");
    const struct line *next = utarray_front(&lines), *last = utarray_back(&lines);
    while (file != NULL && next != NULL && next <= last)
        next = write_source(file, next, last + 1);
    utarray_done(&lines);
}
