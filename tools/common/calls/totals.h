/* The totals by edge and by path, which are added up over processes, and their report. */
#ifndef CALLS_TOTALS_H
#define CALLS_TOTALS_H

#include "graph.h"

void totals_setup(void);

/* For the reduce's graph. */
struct costs *totals_find_costs(const struct node *site, const struct node *callee);

#endif
