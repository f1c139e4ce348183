/* What the probe library, probes/, offers to the Pin layer besides the public API. */
#ifndef BASE_PROBE_CALLS_H
#define BASE_PROBE_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PROBE_VALUES_MAX = 6,
};

enum probe_place_kind {
    PROBE_AT_FUNCTION,
    PROBE_AT_IFUNC, /* the address is the resolver's, and the function is the one that it chooses */
    PROBE_AT_INSTRUCTION,
};

struct probe_place {
    struct sdbi_image *image;
    uint64_t address, size;
    enum probe_place_kind kind;
    bool may_relocate; /* the whole function, even if it makes calls */
};

enum probe_value_kind {
    PROBE_CONSTANT,
    PROBE_ARGUMENT,   /* `number` counts the registers for integers, as they were at the entry */
    PROBE_STACK_WORD, /* `number` counts from the return address */
    PROBE_RESULT,
    PROBE_VIEW, /* a pointer to a struct probe_view; sdbi_current_context works during the call */
};

struct probe_value {
    enum probe_value_kind kind;
    uint64_t number;
};

/* The general registers by sdbi_reg, and xmm0 to xmm7 as two words each. What the routine writes
 * there, the program gets. */
struct probe_view {
    uint64_t *registers, *vectors;
    const uint64_t *entry_registers, *entry_vectors;
};

enum probe_role {
    PROBE_BEFORE,
    PROBE_AFTER,
    PROBE_IN_PLACE,       /* the routine gets `values`, and returns for the function */
    PROBE_IN_PLACE_AS_IS, /* it gets the function's own arguments */
};

struct probe_call {
    enum probe_role role;
    uint64_t routine;
    int order;
    size_t count;
    struct probe_value values[PROBE_VALUES_MAX];
    bool reads_all_registers;
    size_t stack_words; /* how many the function is known to take */
    uint64_t results;   /* the set of sdbi_reg in which it is known to return something */
};

/* Any of these may be NULL. */
struct probe_events {
    void (*image_probed)(struct sdbi_image *image);
    void (*before_fork)(void);
    void (*after_fork)(int child); /* 0 in the child, and -1 if there is none */
    void (*before_leaving)(void);  /* for a fork or an execve, while no other thread is alive */
    bool (*follows)(char *const *argv);
};

struct probe_calls {
    void (*listen)(const struct probe_events *events);

    /* Returns why the place cannot take a probe in that role, or NULL. The next two need NULL. */
    const char *(*check)(const struct probe_place *place, enum probe_role role);

    /* What stands for the function now, without the calls before and after it. */
    uint64_t (*original)(const struct probe_place *place);
    void (*add)(const struct probe_place *place, const struct probe_call *call);

    /* Makes a function of the tool's own library a jump to another. No other thread may run. */
    void (*redirect)(uint64_t from, uint64_t to);

    /* A recursive lock, which is held during image callbacks. */
    void (*lock)(void);
    void (*unlock)(void);

    /* Has the tool report, and ends the process. */
    void (*exit)(int status);
};

#endif
