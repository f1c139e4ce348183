/* The figures over time that `reduce` gives for -report. */
#ifndef SDK_PLOTS_H
#define SDK_PLOTS_H

#include <superdbi.h>
#include <utarray.h>

enum {
    PLOTS_MAX = 16,
};

struct plot_point {
    uint64_t slice;
    double amount, base;
};

struct plot {
    char *name;      /* NULL past the last */
    UT_array points; /* in order, one for each slice at most */
};

extern struct plot plots[PLOTS_MAX];
extern UT_array plotted_instructions; /* points too */

#endif
