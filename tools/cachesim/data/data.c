/* -data: charges the first configuration's data events to variables, stacks, mappings and the sites
 * of blocks.
 *
 *   watch/, in a slice      watch, heap ──▶ counts ──▶ shadow ──▶ notes; globals and sites name
 * items ledger/, in `reduce`    notes ──▶ ledger, which asks layout ──▶ the report
 */
#include "../../common/allocate.h"
#include "../../common/rows.h"
#include "../addon.h"
#include "../events.h"
#include "base/notes.h"
#include "ledger/ledger.h"
#include "watch/counts.h"
#include "watch/watch.h"

enum {
    ITEMS_SHOWN = 10,
    NO_EVENT = UINT8_MAX,
    COHERENCE_PAIR = PAIRS - 1, /* not for reads and writes, but for D1 and L2 */
};

static bool is_wanted, is_reducing, has_coherence;
static const struct config *config;
static uint8_t *events_by_column;
static sdbi_table *totals;

static const sdbi_option options[] = {
    {"data", SDBI_OPTION_FLAG, &is_wanted, NULL,
     "also count by variable, stack, mapping and allocation site"},
    {0},
};

static bool choose(struct hierarchy *h)
{
    (void)h;
    return is_wanted;
}

static void number_events(size_t columns)
{
    static const enum part parts[] = {PART_D1, PART_L2, PART_LL, PART_DTLB, PART_STLB};
    _Static_assert(1 + sizeof parts / sizeof *parts == COHERENCE_PAIR, "each has a pair");
    events_by_column = memset(allocate(columns, 1), NO_EVENT, columns);
    events_by_column[SDBI_CACHE_READ] = 0;
    events_by_column[SDBI_CACHE_WRITE] = 1;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        const struct level *level = config->levels[parts[i]];
        if (level == NULL)
            continue;
        events_by_column[level_column(level, SDBI_CACHE_READ)] = (uint8_t)(2 * (i + 1));
        events_by_column[level_column(level, SDBI_CACHE_WRITE)] = (uint8_t)(2 * (i + 1) + 1);
        if (level->coherence_column != 0)
            events_by_column[level->coherence_column + COHERENCE_MISSES] =
                (uint8_t)(2UL * COHERENCE_PAIR + i);
        has_coherence |= level->coherence_column != 0;
    }
}

static void thread_resume(const sdbi_resumption *since)
{
    (void)since;
    watch_thread_resume();
}

static void setup(struct hierarchy *h, const struct configs *configs)
{
    config = configs->list;
    number_events(hierarchy_columns(h));
    totals = sdbi_total_table(EVENTS, SDBI_SUM);
    notes_setup(h, &data_addon.listener);
    counts_setup();
    if (sdbi_has_windows()) /* to tell where blocks may have changed unseen */
        sdbi_need_positions();
}

static void charge(const struct record *record, size_t column)
{
    const size_t event = events_by_column[column];
    if (event != NO_EVENT)
        (is_reducing ? ledger_charge : counts_charge)(record->address, event);
}

/* A fetch may be a coherence miss. */
static void before_log(const struct record *record)
{
    if (record_kind(record) != SDBI_CACHE_FETCH || has_coherence)
        counts_before_log(record->address);
}

static void instrument(sdbi_block *block, const sdbi_row *const *rows)
{
    (void)rows;
    watch_instrument(block);
}

static void before_reduce(void)
{
    is_reducing = true;
}

static void reduce(void)
{
    ledger_close_part(sdbi_this_part().is_counted ? totals : NULL);
    is_reducing = false;
}

static uint64_t sum_events(const sdbi_row *row, size_t first, size_t end)
{
    uint64_t sum = 0;
    for (size_t event = first; event < end; event++)
        sum += row->columns[event];
    return sum;
}

/* Most misses first, then most accesses, and then by key, so that slicing changes no order. */
static int compare_rows(const void *left, const void *right)
{
    const sdbi_row *a = *(const sdbi_row *const *)left, *b = *(const sdbi_row *const *)right;
    int order = compare_numbers(sum_events(b, 2, 2UL * COHERENCE_PAIR),
                                sum_events(a, 2, 2UL * COHERENCE_PAIR));
    if (order == 0)
        order = compare_numbers(sum_events(b, 0, 2), sum_events(a, 0, 2));
    if (order == 0)
        order = memcmp(a->key, b->key, MIN(a->key_size, b->key_size));
    return order;
}

static void report_item(sdbi_report *out, const sdbi_row *row, const struct event *events,
                        size_t event_count)
{
    static const char *const kinds[] = {[ITEM_GLOBAL] = "global",
                                        [ITEM_STACK] = "stack",
                                        [ITEM_HEAP] = "heap",
                                        [ITEM_MAPPING] = "mapping",
                                        [ITEM_UNKNOWN] = "unknown"};
    const struct item_key *key = row->key;
    sdbi_report_group(out, NULL);
    for (const struct event *event = events; event < events + event_count; event++) {
        if (events_by_column[event->column] != NO_EVENT)
            sdbi_report_count(out, event->name, row->columns[events_by_column[event->column]]);
    }
    sdbi_report_text(out, "kind", kinds[key->kind]);
    sdbi_report_text(out, "name", key->texts);
    sdbi_report_text(out, "image", strchr(key->texts, '\0') + 1);
    sdbi_report_close(out);
}

static void report(sdbi_report *out)
{
    struct event events[EVENTS_MAX];
    const size_t event_count = events_list(events, config, 1, ALL_EVENTS);
    const sdbi_row **rows = allocate(count_rows(totals), sizeof(const sdbi_row *));
    size_t count = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(totals, row)) != NULL;)
        rows[count++] = row;
    qsort(rows, count, sizeof(const sdbi_row *), compare_rows);
    sdbi_report_list(out, "data", ITEMS_SHOWN);
    for (size_t i = 0; i < count; i++)
        report_item(out, rows[i], events, event_count);
    sdbi_report_close(out);
    free(rows);
}

const struct addon data_addon = {
    .options = options,
    .choose = choose,
    .setup = setup,
    .listener = {.charge = charge, .before_log = before_log, .replay = ledger_take_note},
    .advance = counts_advance,
    .instrument = instrument,
    .slice_begin = watch_slice_begin,
    .slice_end = watch_slice_end,
    .thread_resume = thread_resume,
    .thread_switch = watch_thread_switch,
    .thread_exit = watch_thread_exit,
    .before_syscall = watch_before_syscall,
    .after_syscall = watch_after_syscall,
    .before_reduce = before_reduce,
    .reduce = reduce,
    .report = report,
};
