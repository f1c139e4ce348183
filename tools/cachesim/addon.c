#include "addon.h"

#include "callers.h"

enum {
    OPTIONS_MAX = 64,
};

static const struct addon *const known[LISTENERS_MAX + 1] = {
    &branches_addon, /* before the next, so that a branch which is a call counts for the caller */
    &callers_addon,
    &data_addon,
    NULL,
};

const struct addon *addons[LISTENERS_MAX + 1];
sdbi_option addon_options[OPTIONS_MAX + 1];

static void add_options(const sdbi_option *options)
{
    static size_t count;
    for (; options->name != NULL && count < OPTIONS_MAX; options++)
        addon_options[count++] = *options;
}

static __attribute__((constructor)) void gather_options(void)
{
    add_options(config_options);
    for (const struct addon *const *addon = known; *addon != NULL; addon++)
        add_options((*addon)->options);
}

/* The tool has these callbacks only if an add-on wants them. */
/* clang-format off */
#define OPTIONAL_CALLBACKS(EACH)                 \
    EACH(thread_resume, const sdbi_resumption *) \
    EACH(thread_exit, uint64_t)                  \
    EACH(before_syscall, const sdbi_syscall *)   \
    EACH(after_syscall, const sdbi_syscall *)
/* clang-format on */

#define DEFINE(member, type)                \
    static void pass_##member(type subject) \
    {                                       \
        ADDONS_CALL(member, subject);       \
    }
OPTIONAL_CALLBACKS(DEFINE)

static void ask_for_callbacks(const struct addon *addon)
{
    struct sdbi_tool *tool = sdbi_this_tool();
#define ASK(member, type) tool->member = addon->member != NULL ? pass_##member : tool->member;
    OPTIONAL_CALLBACKS(ASK)
}

void addons_start(struct hierarchy *h, const struct configs *configs)
{
    for (const struct addon *const *addon = known; *addon != NULL; addon++) {
        if (!(*addon)->choose(h))
            continue;
        addons[h->listener_count] = *addon;
        h->listeners[h->listener_count++] = &(*addon)->listener;
        ask_for_callbacks(*addon);
    }
    ADDONS_CALL(setup, h, configs);
}

void addons_run(struct hierarchy *h, const sdbi_miss *misses, size_t count,
                void (*run)(const sdbi_miss *misses, size_t count))
{
    const sdbi_miss *const end = h->batch_end = misses + count;
    for (const sdbi_miss *next = misses, *stop;; next = stop) {
        stop = end;
        for (const struct addon *const *addon = addons; *addon != NULL; addon++) {
            if ((*addon)->advance != NULL)
                stop = (*addon)->advance(next, stop);
        }
        if (next == end)
            break;
        run(next, (size_t)(stop - next));
    }
    h->batch_end = NULL;
}
