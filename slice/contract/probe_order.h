/* How a program is made to load the probe library: by variables at the end of its environment,
 * which the library takes out again. superdbi adds them, and so does the library for an execve. */
#ifndef CONTRACT_PROBE_ORDER_H
#define CONTRACT_PROBE_ORDER_H

#include <stdbool.h>
#include <stddef.h>

struct probe_order {
    int first_process;
    bool follows_execv, is_quiet;
    const char *library;
    char **words; /* the tool's path and its options, ending with NULL */
};

/* Returns `environment` with the variables, in one block that the caller frees; or NULL.
 * `tls_bytes` is as probe_target_inspect gives it. */
char **probe_order_add(const struct probe_order *order, char *const *environment, size_t tls_bytes);

/* Takes the variables out of the environment that execve has laid out. Returns false if it does
 * not end with them. */
bool probe_order_take(struct probe_order *order, char **environment);

#endif
