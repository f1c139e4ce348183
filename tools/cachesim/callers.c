#include "callers.h"

#include "../common/calls/calls.h"
#include "events.h"

#include <string.h>

_Static_assert((int)METER_READS == (int)SDBI_CACHE_READ &&
                   (int)METER_WRITES == (int)SDBI_CACHE_WRITE &&
                   (int)CALLS_WRITE_MAX <= (int)NOTE_MAX_BYTES,
               "the meters are a row's first columns, and the log fits notes");

static struct hierarchy *hierarchy;
static const char *folded_event;
static bool is_in_batch;

static bool choose(struct hierarchy *h)
{
    hierarchy = h;
    return calls_are_wanted();
}

static void write_log(const void *bytes, size_t size)
{
    memcpy(hierarchy_note(hierarchy, &callers_addon.listener, size), bytes, size);
}

static size_t find_folded_column(const struct config *config)
{
    struct event events[EVENTS_MAX];
    const size_t count = events_list(events, config, 1, ALL_EVENTS);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(events[i].name, folded_event != NULL ? folded_event : "Ir") == 0)
            return events[i].column;
    }
    sdbi_refuse("-folded-event %s: these caches have no such event; try Ir, D1mr or DLmr",
                folded_event);
}

static void setup(struct hierarchy *h, const struct configs *configs)
{
    calls_setup((struct calls_settings){METERS_WITH_ACCESSES, hierarchy_columns(h), true, write_log,
                                        find_folded_column(configs->list)});
}

static void charge(const struct record *record, size_t column)
{
    (void)record;
    calls_charge(column);
}

static void before_log(const struct record *record)
{
    (void)record;
    calls_show_stack();
}

static const sdbi_miss *advance(const sdbi_miss *next, const sdbi_miss *end)
{
    if (!is_in_batch)
        calls_begin_batch();
    is_in_batch = next != hierarchy->batch_end;
    return calls_advance(next, end);
}

static void instrument(sdbi_block *block, const sdbi_row *const *rows)
{
    (void)rows;
    calls_instrument(block);
}

static void slice_begin(void)
{
    is_in_batch = false;
    calls_slice_begin();
}

static void before_reduce(void)
{
    calls_begin_replay(sdbi_this_part().is_counted);
}

const struct addon callers_addon = {
    .options = (const sdbi_option[]){CALLS_OPTIONS,
                                     {"folded-event", SDBI_OPTION_TEXT, &folded_event, "EVENT",
                                      "what -folded counts, such as DLmr (default: Ir)"},
                                     {0}},
    .choose = choose,
    .setup = setup,
    .listener = {charge, before_log, calls_replay},
    .advance = advance,
    .instrument = instrument,
    .slice_begin = slice_begin,
    .slice_end = calls_slice_end,
    .thread_resume = calls_thread_resume,
    .before_reduce = before_reduce,
};
