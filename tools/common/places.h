/* Counts by function and source line, for the tools that keep them. */
#ifndef COMMON_PLACES_H
#define COMMON_PLACES_H

#include <superdbi.h>

/* A name that is not known is "???". */
struct place {
    const char *image, *function;
    const char *home, *file;  /* of the function's first line, and of this one */
    uint64_t image_id;        /* tells two builds under one path apart */
    uint64_t function_offset; /* tells two functions of one name apart */
    unsigned line;
    const uint64_t *counts;
};

struct place_list {
    struct place *items;
    size_t count;
};

/* A column of the tables, under the name that a file gives it. */
struct event {
    char name[32];
    size_t column;
};

/* Events whose sum ranks places. */
struct ranking {
    const struct event *events;
    size_t event_count;
};

enum profile_format {
    FORMAT_CACHEGRIND,
    FORMAT_CALLGRIND,
};

/* For `instrument`: the row for the code at `address`. It may call sdbi_decode. */
const sdbi_row *places_row(sdbi_table *table, uint64_t address);

/* In a slice: what lies at `address`, with no counts. All code in no image is one place. */
struct place places_at(uint64_t address);

const sdbi_row *places_find_row(sdbi_table *table, const struct place *place);

/* The place that stands for its whole function. */
static inline struct place places_function_of(struct place place)
{
    place.file = place.home;
    place.line = 0;
    return place;
}

/* The function that holds `address`; with an address and a size of 0 if that is not known. */
sdbi_code places_function_at(uint64_t address);

/* The place that a row of such a table stands for. */
struct place places_read(const sdbi_row *row);

/* Call first in `report`, on the total. Until then, code in no image has a row for each
 * instruction, at an address that means nothing to another process. This sums them under their
 * names. */
void places_name_jit(sdbi_table *table, size_t columns);

/* The first orders places by their names and lines, and the second by their functions alone. */
int places_compare(const void *left, const void *right);
int places_compare_functions(const struct place *a, const struct place *b);

/* Writes a name between two strings, on one line. */
void places_write_text(FILE *stream, const char *before, const char *text, const char *after);

/* Both lists are in the order of their names, and so the same however the run was sliced. */
struct place_list places_by_line(const sdbi_table *table);
struct place_list places_by_function(const sdbi_table *table, size_t columns);

uint64_t places_sum_events(const struct place *place, const struct ranking *ranking);

/* The highest sum of the events comes first. */
void places_rank(struct place_list list, const struct event *events, size_t event_count);

/* An array of `columns` sums. */
uint64_t *places_sum(struct place_list list, size_t columns);

/* Writes those of its names that differ from the place `before`, which may be NULL. */
void places_write_names(FILE *stream, enum profile_format format, const struct place *place,
                        const struct place *before);

/* What comes before the `desc:` lines. */
void places_write_callgrind_head(FILE *stream);

/* Writes from the `cmd:` line to the end of the file. `write_more` may be NULL. */
typedef void places_writer(FILE *stream, const struct event *events, size_t event_count);
void places_write(FILE *stream, enum profile_format format, const sdbi_table *table,
                  const struct event *events, size_t event_count, places_writer *write_more);

#endif
