/* The options that take the detailed model, and the designs that they ask for. */
#ifndef CACHESIM_DESIGNS_H
#define CACHESIM_DESIGNS_H

#include "configs.h"

/* The name of an option that needs the detailed model, or NULL. All configurations then take
 * that model, and it counts as the default one does in those that have no such option. */
const char *designs_find_need(const struct configs *configs);

/* For when the levels and the cores are known. Adds the columns of the designs' events. */
void designs_build(struct configs *configs, struct hierarchy *h);

#endif
