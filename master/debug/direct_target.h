/* The target for a direct run. gdb sees the program itself, and may change it. */
#ifndef DEBUG_DIRECT_TARGET_H
#define DEBUG_DIRECT_TARGET_H

#include "master/debug/target/target.h"

extern const struct target direct_target;

#endif
