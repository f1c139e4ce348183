/* Code that calls a tool's routine: inlined, on the engine's stack, or by way of the engine. */
#ifndef WEAVE_CALLS_H
#define WEAVE_CALLS_H

#include "slice/weave/loans.h"

/* After an ACTION_TEST, its result is in rax, and the flags are borrowed. */
void call_emit(struct weaver *w, const struct action *action);

#endif
