/* Tools' reports as data for the page's scripts. browser/model.js describes its types. */
#ifndef PAGE_RESULTS_H
#define PAGE_RESULTS_H

#include "merge/page/sources.h"

/* The texts of all tables' cells, each once. */
struct texts {
    json_t *list, *indices;
};

/* A Group. Each list keeps its first `most_rows` items. With `sources` NULL, it has no lines. */
json_t *results_describe(const struct report_tree *tree, size_t most_rows, struct texts texts,
                         struct sources *sources);

#endif
