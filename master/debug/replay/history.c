#include "master/debug/replay/history.h"

#include <sys/resource.h>

enum {
    /* A kept slice costs a process and two descriptors, of which others need some too. */
    MOST_LIVE_SLICES = 4096,
    SHARE_OF_LIMITS = 4,
    PAGE_TABLE_SHARE = 512,
};

static void on_seal(struct barrier *barrier, const struct interval *interval,
                    const struct interval_end *end)
{
    struct history *history = CONTAINER_OF(barrier, struct history, barrier);
    struct interval_data *data = interval->data;
    if (history_is_stored(history))
        return;
    struct past_slice slice = {.inputs = slice_inputs_copy(&data->inputs),
                               .held_bytes = end->held_bytes +
                                             data->inputs.start->private_bytes / PAGE_TABLE_SHARE,
                               .reason = end->reason,
                               .detail = end->detail,
                               .starts_image = interval->starts_image};
    slice.inputs.journal_bytes = journal_flush(&data->journal) == 0 ? data->journal.bytes : 0;
    history->held_bytes += slice.held_bytes;
    g_array_append_val(history->slices, slice);
    barrier->kept_to = history->slices->len;
}

static void list_stored(struct history *history, const struct interval_source *source)
{
    for (const struct slice_entry *end;
         (end = source->describe(source, history->slices->len)) != NULL;)
        g_array_append_val(history->slices,
                           ((struct past_slice){.reason = end->reason, .detail = end->detail}));
}

static int compare_numbers(const void *a, const void *b, void *unused)
{
    (void)unused;
    return compare_first_members(a, b);
}

void history_init(struct history *history, struct pipeline *pipeline)
{
    struct rlimit files = {0}, processes = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_NPROC, &processes);
    *history = (struct history){
        .barrier = {.on_seal = on_seal, .orders = -1},
        .pipeline = pipeline,
        .slices = g_array_new(FALSE, FALSE, sizeof(struct past_slice)),
        .most_slices =
            MIN(MOST_LIVE_SLICES, MIN(files.rlim_cur, processes.rlim_cur) / SHARE_OF_LIMITS),
        .older_threads = g_tree_new_full(compare_numbers, NULL, NULL, g_free),
    };
    pipeline->barrier = &history->barrier;
    pipeline_post(pipeline, (struct event){ON_BARRIER, .count = 0});
    if (history_is_stored(history))
        list_stored(history, pipeline->source);
}

bool history_is_whole(const struct history *history)
{
    const struct interval_source *source = history->pipeline->source;
    const struct timeline *first = history->pipeline->scheduler.timelines;
    return history_is_stored(history) ||
           (first != NULL ? first->has_ended : source->get_status(source).is_exhausted);
}

/* Stepping back runs one slice again and again, so the latest few stay unpacked. */
static void unpack(struct history *history, uint64_t number)
{
    struct past_slice *slice = history_slice(history, number);
    uint64_t reach = history->pipeline->scheduler.options->lanes + 1;
    for (uint64_t other = 0; other < history->slices->len; other++) {
        if (other + reach < number || other > number + reach)
            slice_inputs_release(&history_slice(history, other)->inputs);
    }
    if (slice->inputs.start == NULL) {
        struct state_record state;
        struct interval_source *source = history->pipeline->source;
        slice->inputs = source->unpack(source, number, &state);
        slice->starts_image = number > 0 && slice[-1].reason == REASON_EXEC &&
                              registers_start_image(&state.registers);
    }
}

struct slice_inputs history_take_inputs(struct history *history, uint64_t number)
{
    if (history_is_stored(history))
        unpack(history, number);
    return slice_inputs_copy(&history_slice(history, number)->inputs);
}

bool history_starts_image(struct history *history, uint64_t number)
{
    if (history_is_stored(history) && number > 0 &&
        history_slice(history, number - 1)->reason == REASON_EXEC)
        unpack(history, number);
    return history_slice(history, number)->starts_image;
}

/* Puts each thread's view in the place of its older one. With `copies`, the tree owns its views. */
static void lay_over(GTree *tree, GBytes *threads, bool copies)
{
    size_t size = 0;
    const struct thread_view *view = threads != NULL ? g_bytes_get_data(threads, &size) : NULL;
    for (; size >= sizeof *view; size -= sizeof *view, view++) {
        struct thread_view *kept = copies ? g_memdup2(view, sizeof *view) : (void *)view;
        g_tree_replace(tree, &kept->number, kept);
        if (copies && view->has_ended)
            g_tree_remove(tree, &view->number);
    }
}

void history_forget_before(struct history *history, uint64_t number)
{
    for (; history->barrier.kept_from < number; history->barrier.kept_from++) {
        struct past_slice *slice = history_slice(history, history->barrier.kept_from);
        slice_inputs_release(&slice->inputs);
        history->held_bytes -= slice->held_bytes;
        lay_over(history->older_threads, slice->threads, true);
        g_clear_pointer(&slice->threads, g_bytes_unref);
    }
}

void history_leave_out(struct history *history, uint64_t number)
{
    history_forget_before(history, number + 1);
    g_tree_remove_all(history->older_threads);
    history->has_gap = true;
}

void history_trim(struct history *history, uint64_t needed)
{
    const uint64_t *first = &history->barrier.kept_from;
    while (!history_is_stored(history) && *first < needed &&
           (history->held_bytes > history->pipeline->scheduler.options->memory_bytes ||
            history->slices->len - *first > history->most_slices))
        history_forget_before(history, *first + 1);
}

uint64_t history_position(const struct history *history, uint64_t number)
{
    uint64_t position = 0;
    for (uint64_t i = 0; i < number; i++)
        position += history_slice(history, i)->length;
    return position;
}

GArray *history_threads(const struct history *history, uint64_t number, GBytes *latest)
{
    g_autoptr(GTree) views = g_tree_new_with_data(compare_numbers, NULL);
    for (GTreeNode *node = g_tree_node_first(history->older_threads); node != NULL;
         node = g_tree_node_next(node))
        g_tree_replace(views, g_tree_node_key(node), g_tree_node_value(node));
    for (uint64_t i = history->barrier.kept_from; i < number; i++)
        lay_over(views, history_slice(history, i)->threads, false);
    lay_over(views, latest, false);
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct thread_view));
    for (GTreeNode *node = g_tree_node_first(views); node != NULL; node = g_tree_node_next(node)) {
        const struct thread_view *view = g_tree_node_value(node);
        if (!view->has_ended)
            g_array_append_vals(list, view, 1);
    }
    return list;
}
