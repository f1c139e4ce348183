/* The figures that a tool has plotted for one process, as data for the page's scripts. */
#ifndef PAGE_SERIES_H
#define PAGE_SERIES_H

#include "merge/report/formats.h"

/* A Plots of browser/model.js, without its process. `stats` is what -stats holds. */
json_t *series_describe(const struct report_tree *tree, const json_t *stats, size_t process);

#endif
