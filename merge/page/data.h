/* What the page's scripts show: a Model of browser/model.js. */
#ifndef PAGE_DATA_H
#define PAGE_DATA_H

#include "merge/report/formats.h"

/* As JSON, compressed by zlib and then in base 64, so that no name or source line can be taken for
 * markup. `total` is NULL if there is none. `stats` is what -stats holds. */
void data_write(FILE *page, const struct reports *reports, const struct report_tree *total,
                const json_t *stats);

#endif
