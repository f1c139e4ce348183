/* Costs by source line, for the page of -report. */
#ifndef COMMON_LINES_H
#define COMMON_LINES_H

#include "places.h"

/* The table's places, which the caller frees; or none, if there is no page. */
struct place_list lines_list(const sdbi_report *out, const sdbi_table *table);

/* In a function's group, right after the counts of these events. */
void lines_report(sdbi_report *out, struct place_list lines, const struct place *function,
                  const struct event *events, size_t event_count);

#endif
