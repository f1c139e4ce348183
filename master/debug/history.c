#include "master/debug/history.h"

#include <sys/resource.h>

enum {
    /* Each is a process with two descriptors, and others on the host need some too. */
    MOST_LIVE_SLICES = 4096,
    SHARE_OF_LIMITS = 4,
    PAGE_TABLE_SHARE = 512,
};

static void on_seal(struct gate *gate, struct interval *interval)
{
    struct history *history = (struct history *)gate;
    if (history->feeder != NULL)
        return;
    const struct slice_entry *entry = ledger_slice(&history->run->ledger, interval->entry);
    struct past_slice slice = {.inputs = interval_copy_inputs(interval),
                               .held_bytes = interval->retained_bytes + interval->journal.bytes +
                                             interval->start->private_bytes / PAGE_TABLE_SHARE,
                               .reason = entry->reason,
                               .detail = entry->detail,
                               .starts_image = interval->starts_image};
    history->held_bytes += slice.held_bytes;
    g_array_append_val(history->slices, slice);
    gate->kept_to = history->slices->len;
}

static void list_stored(struct history *history)
{
    const GArray *stored = history->feeder->recording->slices;
    for (size_t i = 0; i < stored->len; i++) {
        const struct stored_slice *each = &g_array_index(stored, struct stored_slice, i);
        struct past_slice slice = {.reason = each->boundary.reason,
                                   .detail = each->boundary.detail};
        if (each->process == 0)
            g_array_append_val(history->slices, slice);
    }
}

static int compare_numbers(const void *a, const void *b, void *unused)
{
    (void)unused;
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void history_init(struct history *history, struct run *run, struct feeder *feeder)
{
    struct rlimit files = {0}, processes = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_NPROC, &processes);
    *history = (struct history){
        .gate = {.on_seal = on_seal, .orders = -1},
        .run = run,
        .feeder = feeder,
        .slices = g_array_new(FALSE, FALSE, sizeof(struct past_slice)),
        .most_slices =
            MIN(MOST_LIVE_SLICES, MIN(files.rlim_cur, processes.rlim_cur) / SHARE_OF_LIMITS),
        .older_threads = g_tree_new_full(compare_numbers, NULL, NULL, g_free),
    };
    run->scheduler.gate = &history->gate;
    if (feeder != NULL)
        list_stored(history);
}

bool history_is_whole(const struct history *history)
{
    const struct strand *first = history->run->scheduler.strands;
    return history->feeder != NULL ||
           (first != NULL ? first->has_ended : tree_has_ended(history->run->loop.tree));
}

/* Stepping back runs one slice again and again, so the latest few stay unpacked. */
static void unpack(struct history *history, uint64_t number)
{
    struct past_slice *slice = history_slice(history, number);
    uint64_t reach = history->run->options.lanes + 1;
    for (uint64_t other = 0; other < history->slices->len; other++) {
        if (other + reach < number || other > number + reach)
            slice_inputs_release(&history_slice(history, other)->inputs);
    }
    if (slice->inputs.start == NULL) {
        struct state_record state;
        slice->inputs = feeder_unpack(history->feeder, number, &state);
        slice->starts_image = number > 0 && slice[-1].reason == REASON_EXEC &&
                              registers_start_image(&state.registers);
    }
}

struct slice_inputs history_take_inputs(struct history *history, uint64_t number)
{
    if (history->feeder != NULL)
        unpack(history, number);
    return slice_inputs_copy(&history_slice(history, number)->inputs);
}

bool history_starts_image(struct history *history, uint64_t number)
{
    if (history->feeder != NULL && number > 0 &&
        history_slice(history, number - 1)->reason == REASON_EXEC)
        unpack(history, number);
    return history_slice(history, number)->starts_image;
}

/* `tree` takes copies if it frees its values. */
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
    for (; history->gate.kept_from < number; history->gate.kept_from++) {
        struct past_slice *slice = history_slice(history, history->gate.kept_from);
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
    const uint64_t *first = &history->gate.kept_from;
    while (history->feeder == NULL && *first < needed &&
           (history->held_bytes > history->run->options.memory_bytes ||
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

static gboolean copy_entry(void *number, void *view, void *tree)
{
    g_tree_replace(tree, number, view);
    return FALSE;
}

static gboolean list_if_alive(void *number, void *view, void *list)
{
    (void)number;
    if (!((const struct thread_view *)view)->has_ended)
        g_array_append_vals(list, view, 1);
    return FALSE;
}

GArray *history_threads(const struct history *history, uint64_t number, GBytes *latest)
{
    g_autoptr(GTree) views = g_tree_new_with_data(compare_numbers, NULL);
    g_tree_foreach(history->older_threads, copy_entry, views);
    for (uint64_t i = history->gate.kept_from; i < number; i++)
        lay_over(views, history_slice(history, i)->threads, false);
    lay_over(views, latest, false);
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct thread_view));
    g_tree_foreach(views, list_if_alive, list);
    return list;
}
