/* -calls, as an add-on. */
#ifndef CACHESIM_CALLERS_H
#define CACHESIM_CALLERS_H

#include "addon.h"

extern const struct addon callers_addon;

#endif
