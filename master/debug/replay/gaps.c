/* Memory can change between two slices, where no debug replay sees it: by a system call that is not
 * replayed, by a signal's frame, or by a child of vfork. `points` are struct debug_points, or NULL.
 */
#include "master/debug/replay/travel.h"

static const struct debug_point *point_at(GBytes *points, size_t index)
{
    return points != NULL ? g_bytes_get_region(points, sizeof(struct debug_point),
                                               index * sizeof(struct debug_point), 1)
                          : NULL;
}

static bool watches_writes(const struct debug_point *point)
{
    return point->kind == POINT_WRITE || point->kind == POINT_ACCESS;
}

bool gaps_may_write(const struct history *history, uint64_t slice, GBytes *points)
{
    bool is_watched = false;
    for (size_t i = 0; point_at(points, i) != NULL; i++)
        is_watched |= watches_writes(point_at(points, i));
    return is_watched && history_slice(history, slice)->reason != REASON_TIMER;
}

GPtrArray *gaps_remember(struct worker *replay, GBytes *points)
{
    if (replay == NULL)
        return NULL;
    GPtrArray *remembered = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const struct debug_point *point;
    for (size_t i = 0; (point = point_at(points, i)) != NULL; i++) {
        struct debug_order order = {.kind = ORDER_READ, .range = point->range};
        g_ptr_array_add(remembered, watches_writes(point) ? worker_ask(replay, order, NULL) : NULL);
    }
    return remembered;
}

bool gaps_find_write(struct history *history, uint64_t next, GBytes *points,
                     const GPtrArray *remembered, struct debug_point *found)
{
    if (remembered == NULL)
        return false;
    struct slice_inputs inputs = history_take_inputs(history, next);
    bool differs = false;
    for (size_t i = 0; i < remembered->len && !differs; i++) {
        size_t size = 0;
        GBytes *bytes = remembered->pdata[i];
        const void *before = bytes != NULL ? g_bytes_get_data(bytes, &size) : NULL;
        g_autofree void *after = g_malloc(size);
        *found = *point_at(points, i);
        size = tracee_read_some(&inputs.start->tracee, found->range.start, after, size);
        differs = before != NULL && size > 0 && memcmp(before, after, size) != 0;
    }
    slice_inputs_release(&inputs);
    return differs;
}
