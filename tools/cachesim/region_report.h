/* The figures of each region, and the whole run's as they estimate it. */
#ifndef CACHESIM_REGION_REPORT_H
#define CACHESIM_REGION_REPORT_H

#include "configs.h"

/* `regions` has a row of sums for each, with its number for a key. */
void region_report_estimates(sdbi_report *out, const struct config *config, sdbi_table *regions);
void region_report_list(sdbi_report *out, const struct config *config, sdbi_table *regions);

#endif
