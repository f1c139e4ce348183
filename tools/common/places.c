#include "places.h"

#include "allocate.h"
#include "jit_names.h"
#include "rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN "???"

enum {
    INSN_MAX_BYTES = 15,
};

/* A key is this, and then the four names of a place, each with its zero byte. The image's id
 * comes last, since stored parts may have none. */
struct key_head {
    uint64_t function_offset, line;
};

static const struct place nowhere = {
    .image = UNKNOWN, .function = UNKNOWN, .home = UNKNOWN, .file = UNKNOWN};

const sdbi_row *places_find_row(sdbi_table *table, const struct place *place)
{
    const char *const names[] = {place->image, place->function, place->home, place->file};
    size_t size = sizeof(struct key_head) + sizeof place->image_id;
    for (size_t i = 0; i < 4; i++)
        size += strlen(names[i]) + 1;
    struct key_head *key = allocate(1, size);
    *key = (struct key_head){place->function_offset, place->line};
    char *end = (char *)(key + 1);
    for (size_t i = 0; i < 4; i++)
        end = stpcpy(end, names[i]) + 1;
    memcpy(end, &place->image_id, sizeof place->image_id);
    const sdbi_row *row = sdbi_table_row(table, key, size);
    free(key);
    return row;
}

static const char *or_unknown(const char *name)
{
    return name != NULL ? name : UNKNOWN;
}

/* Until places_name_jit, such a place is one instruction: its offset is the address, and its
 * image's id is the size. */
static const sdbi_row *find_jit_row(sdbi_table *table, uint64_t address)
{
    uint8_t bytes[INSN_MAX_BYTES];
    const sdbi_insn *insn = sdbi_decode(address, bytes, sdbi_read(address, bytes, sizeof bytes));
    struct place place = nowhere;
    place.function_offset = address;
    place.image_id = insn != NULL ? sdbi_insn_size(insn) : 0;
    return places_find_row(table, &place);
}

struct place places_at(uint64_t address)
{
    sdbi_image *image = sdbi_image_at(address);
    struct place place = nowhere;
    if (image == NULL)
        return place;
    const sdbi_source source = sdbi_image_source(image, address);
    place.image = sdbi_image_path(image);
    place.image_id = sdbi_image_id(image);
    place.file = or_unknown(source.file);
    place.line = source.line;
    sdbi_code function;
    if (sdbi_image_code(image, address, &function)) {
        place.function = function.name;
        place.function_offset = function.address - sdbi_image_bias(image);
        place.home = or_unknown(sdbi_image_source(image, function.address).file);
    }
    return place;
}

const sdbi_row *places_row(sdbi_table *table, uint64_t address)
{
    /* Most instructions lie where the one before does. */
    static struct {
        sdbi_image *image;
        uint64_t function;
        sdbi_source source;
        const sdbi_row *row;
    } last;
    sdbi_image *image = sdbi_image_at(address);
    if (image == NULL)
        return find_jit_row(table, address);
    const uint64_t function = places_function_at(address).address;
    sdbi_source source = sdbi_image_source(image, address);
    if (image == last.image && function == last.function && source.file == last.source.file &&
        source.line == last.source.line)
        return last.row;

    const struct place place = places_at(address);
    last.image = image;
    last.function = function;
    last.source = source;
    return last.row = places_find_row(table, &place);
}

sdbi_code places_function_at(uint64_t address)
{
    sdbi_image *image = sdbi_image_at(address);
    sdbi_code function;
    return image != NULL && sdbi_image_code(image, address, &function)
               ? function
               : (sdbi_code){.name = UNKNOWN};
}

struct place places_read(const sdbi_row *row)
{
    const struct key_head *head = row->key;
    struct place place = {.image = (const char *)(head + 1),
                          .function_offset = head->function_offset,
                          .line = (unsigned)head->line,
                          .counts = row->columns};
    place.function = strchr(place.image, '\0') + 1;
    place.home = strchr(place.function, '\0') + 1;
    place.file = strchr(place.home, '\0') + 1;
    place.image_id = number_after(row, place.file, 0);
    return place;
}

static bool awaits_name(const struct place *place)
{
    return place->function_offset != 0 && strcmp(place->image, UNKNOWN) == 0;
}

static struct place name_jit_code(uint64_t address)
{
    const char *name = jit_names_find(address);
    struct place named = nowhere;
    if (name != NULL) {
        named.image = JIT_IMAGE;
        named.function = name;
    }
    return named;
}

void places_name_jit(sdbi_table *table, size_t columns)
{
    struct jit_insn *insns = allocate(count_rows(table), sizeof *insns);
    size_t count = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(table, row)) != NULL;) {
        struct place place = places_read(row);
        if (awaits_name(&place))
            insns[count++] = (struct jit_insn){place.function_offset, place.image_id};
    }
    jit_names_learn(insns, count);
    free(insns);
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(table, row)) != NULL;) {
        struct place place = places_read(row);
        if (!awaits_name(&place))
            continue;
        place = name_jit_code(place.function_offset);
        uint64_t *sums = places_find_row(table, &place)->columns;
        for (size_t i = 0; i < columns; i++)
            sums[i] += row->columns[i];
        memset(row->columns, 0, columns * sizeof *row->columns);
    }
}

int places_compare_functions(const struct place *a, const struct place *b)
{
    int order = strcmp(a->image, b->image);
    order = order != 0 ? order : strcmp(a->function, b->function);
    order = order != 0 ? order : strcmp(a->home, b->home);
    order = order != 0 ? order : compare_numbers(a->function_offset, b->function_offset);
    return order != 0 ? order : compare_numbers(a->image_id, b->image_id);
}

int places_compare(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    int order = places_compare_functions(a, b);
    order = order != 0 ? order : strcmp(a->file, b->file);
    return order != 0 ? order : compare_numbers(a->line, b->line);
}

struct place_list places_by_line(const sdbi_table *table)
{
    struct place_list list = {.items = allocate(count_rows(table), sizeof *list.items)};
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(table, row)) != NULL;)
        list.items[list.count++] = places_read(row);
    qsort(list.items, list.count, sizeof *list.items, places_compare);
    return list;
}

struct place_list places_by_function(const sdbi_table *table, size_t columns)
{
    sdbi_table *functions = sdbi_total_table(columns, SDBI_SUM);
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(table, row)) != NULL;) {
        const struct place place = places_function_of(places_read(row));
        uint64_t *sums = places_find_row(functions, &place)->columns;
        for (size_t i = 0; i < columns; i++)
            sums[i] += row->columns[i];
    }
    return places_by_line(functions);
}

uint64_t places_sum_events(const struct place *place, const struct ranking *ranking)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < ranking->event_count; i++)
        sum += place->counts[ranking->events[i].column];
    return sum;
}

static int compare_ranks(const void *left, const void *right, void *ranking)
{
    int order =
        compare_numbers(places_sum_events(right, ranking), places_sum_events(left, ranking));
    return order != 0 ? order : places_compare(left, right);
}

void places_rank(struct place_list list, const struct event *events, size_t event_count)
{
    qsort_r(list.items, list.count, sizeof *list.items, compare_ranks,
            &(struct ranking){events, event_count});
}

uint64_t *places_sum(struct place_list list, size_t columns)
{
    uint64_t *sums = allocate(columns, sizeof *sums);
    for (size_t i = 0; i < list.count; i++) {
        for (size_t column = 0; column < columns; column++)
            sums[column] += list.items[i].counts[column];
    }
    return sums;
}

/* Neither format can quote a line's end. */
void places_write_text(FILE *stream, const char *before, const char *text, const char *after)
{
    fputs(before, stream);
    for (; *text != '\0'; text++)
        fputc(*text == '\n' || *text == '\r' ? ' ' : *text, stream);
    fputs(after, stream);
}

/* Cachegrind's format has no images, so code without a name goes by its image's. */
void places_write_names(FILE *stream, enum profile_format format, const struct place *place,
                        const struct place *before)
{
    bool is_new_function = before == NULL || places_compare_functions(place, before) != 0;
    if (!is_new_function && strcmp(place->file, before->file) == 0)
        return;
    if (format == FORMAT_CACHEGRIND) {
        bool is_nameless = strcmp(place->function, UNKNOWN) == 0;
        places_write_text(stream, "fl=", place->file, "\n");
        places_write_text(stream, "fn=", place->function, "");
        if (is_nameless && strcmp(place->image, UNKNOWN) != 0)
            places_write_text(stream, " (in ", place->image, ")");
        fputc('\n', stream);
        return;
    }
    if (is_new_function) {
        places_write_text(stream, "ob=", place->image, "\n");
        places_write_text(stream, "fl=", place->home, "\n");
        places_write_text(stream, "fn=", place->function, "\n");
    }
    bool is_at_home = strcmp(place->file, place->home) == 0;
    if (!is_new_function || !is_at_home)
        places_write_text(stream, is_at_home ? "fe=" : "fi=", place->file, "\n");
}

static void write_sums(FILE *stream, const char *label, const uint64_t *sums, size_t count)
{
    fputs(label, stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, " %" PRIu64, sums[i]);
    fputc('\n', stream);
}

void places_write_callgrind_head(FILE *stream)
{
    fputs("# callgrind format\nversion: 1\ncreator: superdbi\npositions: line\n", stream);
}

void places_write(FILE *stream, enum profile_format format, const sdbi_table *table,
                  const struct event *events, size_t event_count, places_writer *write_more)
{
    fputs("cmd:", stream);
    for (const char *const *word = sdbi_command(); *word != NULL; word++)
        places_write_text(stream, " ", *word, "");
    fputs("\nevents:", stream);
    for (size_t i = 0; i < event_count; i++)
        fprintf(stream, " %s", events[i].name);
    fputc('\n', stream);

    struct place_list list = places_by_line(table);
    uint64_t *sums = allocate(event_count, sizeof *sums);
    for (const struct place *place = list.items; place < list.items + list.count; place++) {
        places_write_names(stream, format, place, place > list.items ? place - 1 : NULL);
        fprintf(stream, "%u", place->line);
        for (size_t i = 0; i < event_count; i++) {
            fprintf(stream, " %" PRIu64, place->counts[events[i].column]);
            sums[i] += place->counts[events[i].column];
        }
        fputc('\n', stream);
    }
    if (write_more != NULL)
        write_more(stream, events, event_count);
    write_sums(stream, format == FORMAT_CACHEGRIND ? "summary:" : "totals:", sums, event_count);
    free(sums);
    free(list.items);
}
