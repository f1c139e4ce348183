/* Code that tests an access against a filter. The test is in line and stores nothing; what follows
 * a new line is a detour. */
#ifndef WEAVE_FILTERS_H
#define WEAVE_FILTERS_H

#include "slice/weave/loans.h"

struct filter_detour {
    struct loans loans;
    struct emitter main_path;
};

/* For an ACTION_FILTER. Until filter_end_detour, code is written into the detour. */
struct filter_detour filter_begin_detour(struct weaver *w, const struct action *action);
void filter_end_detour(struct weaver *w, struct filter_detour detour);

/* Call when a slice begins, and when code has come or gone. */
void filters_forget(struct jit_context *context);

#endif
