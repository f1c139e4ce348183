/* An add-on is a part of cachesim that an option turns on, and that costs nothing otherwise. */
#ifndef CACHESIM_ADDON_H
#define CACHESIM_ADDON_H

#include "configs.h"

/* Only the first two members are required. */
struct addon {
    const sdbi_option *options; /* ends with an empty one */

    /* Returns whether the user has asked for it. It may add events. */
    bool (*choose)(struct hierarchy *h);

    /* The columns are now known. */
    void (*setup)(struct hierarchy *h, const struct configs *configs);

    struct listener listener;

    /* For one that has records among the misses: deals with those that come before `next`, and
     * returns the miss that its next record comes before; or `end` if that is sooner. */
    const sdbi_miss *(*advance)(const sdbi_miss *next, const sdbi_miss *end);

    /* As in struct sdbi_tool. slice_begin and reduce come after cachesim's own, and slice_end
     * before. The rows by place may still be added to in reduce. */
    void (*instrument)(sdbi_block *block, const sdbi_row *const *rows); /* one an instruction */
    void (*slice_begin)(void);
    void (*slice_end)(void);
    void (*thread_resume)(const sdbi_resumption *since);
    void (*thread_switch)(uint64_t thread);
    void (*thread_exit)(uint64_t thread);
    void (*before_syscall)(const sdbi_syscall *call);
    void (*after_syscall)(const sdbi_syscall *call);
    void (*before_reduce)(void); /* before the log is replayed */
    void (*reduce)(void);
    void (*report)(sdbi_report *out);
};

extern const struct addon branches_addon, data_addon; /* their folders build on this one */

/* Those that are on. The list ends with NULL. */
extern const struct addon *addons[LISTENERS_MAX + 1];

#define ADDONS_CALL(member, ...)                                             \
    for (const struct addon *const *addon = addons; *addon != NULL; addon++) \
        if ((*addon)->member != NULL)                                        \
    (*addon)->member(__VA_ARGS__)

/* cachesim's options, and then those of all add-ons. */
extern sdbi_option addon_options[];

/* For `setup`, once the levels are made. */
void addons_start(struct hierarchy *h, const struct configs *configs);

/* Has `run` take a batch of misses, in order with the add-ons' records. */
void addons_run(struct hierarchy *h, const sdbi_miss *misses, size_t count,
                void (*run)(const sdbi_miss *misses, size_t count));

#endif
