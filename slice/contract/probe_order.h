/* How a program is made to load the probe library: by two variables at the end of its environment,
 * which the library takes out again. superdbi adds them, and so does the library for an execve. */
#ifndef CONTRACT_PROBE_ORDER_H
#define CONTRACT_PROBE_ORDER_H

#include <stdbool.h>

struct probe_order {
    int first_process;
    bool follows_execv, is_quiet;
    char **words; /* the tool's path and its options, ending with NULL */
};

enum {
    PROBE_VARIABLES = 2,
};

/* Gives NAME=VALUE for each, which is never freed. Returns false if memory has run out. */
bool probe_order_write(const struct probe_order *order, const char *library,
                       char *variables[PROBE_VARIABLES]);

/* Takes the variables out of the environment that execve has laid out. Returns false if it does
 * not end with them. */
bool probe_order_take(struct probe_order *order, char **environment,
                      char *variables[PROBE_VARIABLES]);

/* Says why that program would not load the library, as in "is linked statically"; or returns NULL
 * if it would, or cannot be run at all. */
const char *probe_order_find_obstacle(const char *program, const char *own_linker);

/* The dynamic linker of this process. */
const char *probe_order_find_linker(void);

#endif
