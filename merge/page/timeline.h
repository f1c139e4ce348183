/* The drawing of a run's slices, as SVG: a row for the master, and one for each lane. */
#ifndef PAGE_TIMELINE_H
#define PAGE_TIMELINE_H

#include "merge/report/formats.h"

/* `stats` is what -stats holds. */
void timeline_draw(FILE *page, const json_t *stats);

#endif
