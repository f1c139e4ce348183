/* What must be known of a program before it is executed with the probe library. */
#ifndef CONTRACT_PROBE_TARGET_H
#define CONTRACT_PROBE_TARGET_H

#include <stddef.h>

struct probe_target {
    /* Why it would not load the library, as in "is linked statically". NULL if it would, or if it
     * cannot be run at all. */
    const char *obstacle;

    /* The thread-local data of the libraries that it starts with. With an auditor, the dynamic
     * linker lays threads out before it knows those, and so must be told to leave room. */
    size_t tls_bytes;
};

struct probe_target probe_target_inspect(const char *program, char *const *environment,
                                         const char *own_linker);

/* The dynamic linker of this process. */
const char *probe_target_find_linker(void);

#endif
