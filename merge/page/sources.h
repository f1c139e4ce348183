/* The source that the page holds: the costly functions' lines, and a few around them. */
#ifndef PAGE_SOURCES_H
#define PAGE_SOURCES_H

#include "merge/report/tree.h"

#include <glib.h>
#include <jansson.h>

struct sources {
    GPtrArray *files;    /* of struct source_file */
    GHashTable *by_path; /* the same */
    size_t line_count;   /* of those that have costs */
};

struct sources sources_make(void);

/* Chooses among the items of a list, and notes their lines. Returns a Source of browser/model.js,
 * or NULL if no item has any. */
json_t *sources_describe_lines(struct sources *sources, const struct report_item *list);

/* Reads the lines that were noted, and frees `sources`. Returns a list of SourceFile. */
json_t *sources_finish(struct sources *sources);

#endif
