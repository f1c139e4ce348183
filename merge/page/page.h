/* The web page of -report. It loads nothing. The scripts of browser/ make its tables and charts
 * from the data that it holds. */
#ifndef PAGE_PAGE_H
#define PAGE_PAGE_H

#include "merge/report/formats.h"

/* `stats` is what -stats holds. */
void page_write(FILE *page, const char *tool_name, const struct reports *reports,
                const json_t *stats);

#endif
