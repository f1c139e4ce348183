#include "master/base/run_stats.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    LISTED_LIMIT = 20,
};

void stats_init(struct run_stats *stats, uint64_t start_ns)
{
    *stats = (struct run_stats){.start_ns = start_ns,
                                .slices = g_array_new(FALSE, FALSE, sizeof(struct slice_entry)),
                                .processes = g_array_new(FALSE, TRUE, sizeof(struct process_entry)),
                                .problems = g_ptr_array_new_with_free_func(g_free),
                                .notes = g_ptr_array_new_with_free_func(g_free),
                                .waits = g_ptr_array_new_with_free_func(g_free)};
}

struct slice_entry *stats_slice(struct run_stats *stats, uint64_t index)
{
    while (stats->slices->len <= index)
        g_array_append_val(stats->slices,
                           ((struct slice_entry){.counting.lane = -1, .analysis.lane = -1}));
    return &g_array_index(stats->slices, struct slice_entry, index);
}

bool stats_has_pid(const struct run_stats *stats, pid_t pid)
{
    GARRAY_FOREACH (const struct process_entry, process, stats->processes) {
        if (process->pid == pid)
            return true;
    }
    return false;
}

struct process_entry *stats_process(struct run_stats *stats, uint64_t number)
{
    if (stats->processes->len <= number)
        g_array_set_size(stats->processes, (unsigned)number + 1);
    return &g_array_index(stats->processes, struct process_entry, number);
}

static bool add_line(GPtrArray *lines, bool *has_backtrace, const char *format, va_list arguments)
{
    if (lines->len >= LISTED_LIMIT)
        return false;
    char text[EXPLANATION_BYTES + 256];
    vsnprintf(text, sizeof text, format, arguments);
    char *backtrace = strstr(text, "\n    ");
    if (backtrace != NULL && *has_backtrace)
        *backtrace = '\0';
    *has_backtrace |= backtrace != NULL;
    g_ptr_array_add(lines, g_strdup(text));
    return true;
}

void stats_add_problem(struct run_stats *stats, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    stats->problems_unlisted +=
        !add_line(stats->problems, &stats->has_backtrace, format, arguments);
    va_end(arguments);
}

void stats_add_note(struct run_stats *stats, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(stats->notes, &(bool){true}, format, arguments);
    va_end(arguments);
}

void stats_add_wait(struct run_stats *stats, const char *place)
{
    if (!g_ptr_array_find_with_equal_func(stats->waits, place, g_str_equal, NULL))
        g_ptr_array_add(stats->waits, g_strdup(place));
}

void stats_add_counters(struct run_stats *stats, const struct slice_counters *counters)
{
#define ADD_COUNTER(name) stats->counters.name += counters->name;
    SLICE_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
}

GArray *stats_list_direct_stretches(const struct run_stats *stats)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct direct_stretch));
    guint *open = g_new0(guint, stats->processes->len); /* 1 more than its index */
    for (guint i = 0; i < stats->slices->len; i++) {
        const struct slice_entry *slice = &g_array_index(stats->slices, struct slice_entry, i);
        if (slice->process >= stats->processes->len)
            continue;
        guint *own = &open[slice->process];
        if (*own != 0 &&
            g_array_index(list, struct direct_stretch, *own - 1).cause != slice->direct_cause)
            *own = 0;
        if (slice->direct_cause == NULL || slice->omission >= OMITTED_BY_WINDOWS)
            continue;
        if (*own == 0)
            *own = g_array_append_val(list,
                                      ((struct direct_stretch){slice->process, i,
                                                               .start_ns = slice->master_start_ns,
                                                               .cause = slice->direct_cause}))
                       ->len;
        struct direct_stretch *stretch = &g_array_index(list, struct direct_stretch, *own - 1);
        stretch->last_slice = i;
        stretch->end_ns = slice->master_end_ns;
    }
    g_free(open);
    return list;
}

const char *stats_reason_name(enum reason reason)
{
    static const char *const names[] = {
#define NAME_REASON(constant, name) [constant] = (name),
        BOUNDARY_REASONS(NAME_REASON)
#undef NAME_REASON
    };
    return names[reason];
}

const char *stats_quality(const struct run_stats *stats)
{
    return !stats_is_whole(stats)                               ? "incomplete"
           : stats->slices_sampled + stats->slices_left_out > 0 ? "sample"
                                                                : "exact";
}

bool stats_is_whole(const struct run_stats *stats)
{
    return stats->problems->len == 0;
}

uint64_t stats_boundaries_missed(const struct run_stats *stats)
{
    uint64_t missed = 0;
    GARRAY_FOREACH (const struct slice_entry, slice, stats->slices)
        missed += slice->missed;
    return missed;
}
