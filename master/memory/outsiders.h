/* Looks for evidence that a process which is not followed has written to a process's memory. */
#ifndef MEMORY_OUTSIDERS_H
#define MEMORY_OUTSIDERS_H

#include "master/ledger.h"
#include "master/memory/views.h"

/* Names the shared memory for which there is some, or returns NULL. The caller frees it. */
char *outsiders_name_memory(const struct views *views, const struct ledger *ledger);

/* Likewise for the files that slices map themselves, and that have changed under them. */
char *outsiders_name_changed_files(const struct views *views);

#endif
