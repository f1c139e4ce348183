#include "master/cli/simpoint/vectors.h"

#include "master/cli/tables/text_file.h"

#include <errno.h>
#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define VERSION_LINE "# superdbi block map, version "

enum {
    MAP_VERSION = 1,
};

bool vectors_take_number(char **text, int base, uint64_t *number)
{
    if (!g_ascii_isdigit(**text))
        return false;
    errno = 0;
    *number = strtoull(*text, text, base);
    return errno == 0 && *number <= INT64_MAX;
}

bool vectors_take_blanks(char **text)
{
    size_t count = strspn(*text, " \t");
    *text += count;
    return count > 0;
}

struct block_map block_map_read(const char *path)
{
    struct block_map map = {.checksums = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    struct text_file file = text_file_open(path, "the map of blocks");
    char *line = text_file_next(&file);
    if (line == NULL || !g_str_has_prefix(line, VERSION_LINE))
        text_file_refuse(&file, "this is no map that bbv has written");
    if (strtol(line + strlen(VERSION_LINE), NULL, 10) > MAP_VERSION)
        text_file_refuse(&file, "a later superdbi has written this map; upgrade this one");
    profiled_run_begin(&map.profiled);
    for (uint64_t id, address; (line = text_file_next(&file)) != NULL;) {
        profiled_run_take_comment(&map.profiled, &file, line);
        text_file_take_setting(line, "# start ", &map.start);
        work_take_comment(&map, &file, line);
        if (*line == '#')
            continue;
        if (!vectors_take_number(&line, 10, &id) || id != map.checksums->len + 1 ||
            !vectors_take_blanks(&line) || !vectors_take_number(&line, 16, &address))
            text_file_refuse(&file, "the id %u and its address should come here",
                             map.checksums->len + 1);
        g_array_append_vals(map.checksums, &(uint64_t){windows_checksum_of(address)}, 1);
    }
    text_file_close(&file);
    return map;
}

/* The matrix has a row for each id, and entries spread evenly from -1 to 1. */
static void add_projected(double *point, size_t dimensions, uint64_t id, uint64_t count,
                          uint32_t seed)
{
    for (uint64_t dimension = 0; dimension < dimensions; dimension++) {
        const uint64_t place[] = {id, dimension, seed};
        point[dimension] +=
            (double)count * (double)(int64_t)XXH3_64bits(place, sizeof place) * 0x1p-63;
    }
}

static void read_vector(struct vectors *vectors, const struct text_file *file, char *text,
                        const struct block_map *map, struct window_region *interval, uint32_t seed)
{
    const size_t dimensions = vectors->dimensions - work_count_dimensions(map);
    const unsigned first = vectors->points->len;
    g_array_set_size(vectors->points, first + (unsigned)vectors->dimensions);
    double *point = &g_array_index(vectors->points, double, first);
    for (uint64_t id, count; vectors_take_blanks(&text), *text != '\0';) {
        if (*text++ != ':' || !vectors_take_number(&text, 10, &id) || *text++ != ':' ||
            !vectors_take_number(&text, 10, &count) || (interval->end += count) > INT64_MAX)
            text_file_refuse(file, "a vector is T and then pairs such as :12:3400");
        if (map->checksums != NULL && id - 1 >= map->checksums->len)
            text_file_refuse(file, "the map has no block %" PRIu64 ", so it is another run's", id);
        if (map->checksums != NULL)
            interval->checksum += count * g_array_index(map->checksums, uint64_t, id - 1);
        add_projected(point, dimensions, id, count, seed);
    }
    if (interval->end == interval->start)
        text_file_refuse(file, "this vector is empty");
    interval->weight = (double)(interval->end - interval->start);
    for (size_t i = 0; i < dimensions; i++)
        point[i] /= interval->weight;
}

struct vectors vectors_read(const char *path, const struct block_map *map, size_t dimensions,
                            uint32_t seed)
{
    if (g_str_has_suffix(path, ".xz") || g_str_has_suffix(path, ".zst"))
        FATAL("vectors are plain text or .gz; decompress '%s' first", path);
    struct vectors vectors = {g_array_new(FALSE, FALSE, sizeof(struct window_region)),
                              g_array_new(FALSE, TRUE, sizeof(double)),
                              dimensions + work_count_dimensions(map)};
    struct text_file file = text_file_open(path, "the vectors");
    uint64_t start = map->start;
    for (char *line; (line = text_file_next(&file)) != NULL;) {
        if (*line != 'T') /* as SimPoint does, for the comments of Valgrind and Pin */
            continue;
        if (vectors.intervals->len == INTERVALS_MAX)
            text_file_refuse(&file, "there may be %d intervals at most", INTERVALS_MAX);
        struct window_region interval = {.start = start, .end = start};
        read_vector(&vectors, &file, line + 1, map, &interval, seed);
        g_array_append_val(vectors.intervals, interval);
        start = interval.end;
    }
    if (vectors.intervals->len == 0)
        FATAL("%s has no vectors; `-t bbv.so -o FILE` writes them", path);
    text_file_close(&file);
    work_add(&vectors, map);
    return vectors;
}
