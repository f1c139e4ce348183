/* The filters that a tool has made. Their entries are the JIT's. */
#ifndef SDK_FILTER_H
#define SDK_FILTER_H

#include <superdbi.h>

enum {
    FILTERS_MAX = 8,
    FILTER_MAX_SETS = 4096,
    FILTER_SMALLEST_LINE = 16,
    FILTER_LARGEST_LINE = 1 << 30,
};

struct sdbi_filter {
    size_t sets, line_bytes;
};

extern struct sdbi_filter filters[FILTERS_MAX];
extern size_t filter_count;

#endif
