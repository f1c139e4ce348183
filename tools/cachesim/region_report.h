/* The figures of each region, and the whole run's as they estimate it. */
#ifndef CACHESIM_REGION_REPORT_H
#define CACHESIM_REGION_REPORT_H

#include "configs.h"

/* Asks for regions, with a warm-up that suits the largest cache. */
void region_report_setup(const struct configs *configs);

/* For `reduce`, once the caches are as the part has left them. */
void region_report_end_part(const struct configs *configs);

/* `regions` has a row of sums for each, with its number for a key. */
void region_report_estimates(sdbi_report *out, const struct configs *configs,
                             const struct config *config, sdbi_table *regions);
void region_report_list(sdbi_report *out, const struct config *config, sdbi_table *regions);

#endif
