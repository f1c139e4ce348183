/* Calls that end for no reason but that they are traced, and are made again. */
#ifndef FOLLOW_RESTARTS_H
#define FOLLOW_RESTARTS_H

#include "master/follow/process.h"

/* At a call's exit. Returns true if, once resumed, it starts again unless a handler runs. */
bool restarts_call(struct thread *t);

#endif
