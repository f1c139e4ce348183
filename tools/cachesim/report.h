/* cachesim's report, and its file for cg_annotate. */
#ifndef CACHESIM_REPORT_H
#define CACHESIM_REPORT_H

#include "configs.h"

void report_write(sdbi_report *out, const struct configs *configs, const sdbi_table *counts,
                  size_t columns);

#endif
