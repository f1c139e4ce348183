/* cachesim's report, and its file for cg_annotate. */
#ifndef CACHESIM_REPORT_H
#define CACHESIM_REPORT_H

#include "configs.h"

/* What is not in the table. */
struct total {
    uint64_t prefetches[CONFIGS_MAX];
    bool is_of_processes; /* so the plug-ins here have seen none of it */
};

void report_write(sdbi_report *out, const struct configs *configs, const struct total *total,
                  const sdbi_table *counts, size_t columns);

#endif
