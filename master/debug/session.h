/* gdb's requests, for any target. */
#ifndef DEBUG_SESSION_H
#define DEBUG_SESSION_H

#include "master/debug/target/target.h"

/* `arrival` is why the program stands where it does. Returns whether gdb has killed it. */
bool session_run(struct debugger *d, struct arrival arrival);

/* host_io.c: for any of the requests that start with vFile. */
void host_io_serve(struct debugger *d, const struct request *request, GString *reply);

#endif
