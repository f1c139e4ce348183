#include "master/ledger.h"

#include "master/host.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    LISTED_LIMIT = 20,
};

void ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){.start_ns = now_ns()};
    utarray_init(&ledger->slices, &((UT_icd){.sz = sizeof(struct slice_entry)}));
    utarray_init(&ledger->processes, &((UT_icd){.sz = sizeof(struct process_entry)}));
    utarray_init(&ledger->problems, &ut_str_icd);
    utarray_init(&ledger->notes, &ut_str_icd);
    utarray_init(&ledger->waits, &ut_str_icd);
}

struct slice_entry *ledger_slice(struct ledger *ledger, uint64_t index)
{
    while (utarray_len(&ledger->slices) <= index)
        utarray_push_back(&ledger->slices,
                          &((struct slice_entry){.counting.lane = -1, .analysis.lane = -1}));
    return _utarray_eltptr(&ledger->slices, index);
}

struct process_entry *ledger_process(struct ledger *ledger, uint64_t number)
{
    if (utarray_len(&ledger->processes) <= number)
        utarray_resize(&ledger->processes, number + 1);
    return _utarray_eltptr(&ledger->processes, number);
}

static bool add_line(UT_array *lines, bool *has_backtrace, const char *format, va_list arguments)
{
    if (utarray_len(lines) >= LISTED_LIMIT)
        return false;
    char text[EXPLANATION_BYTES + 256];
    vsnprintf(text, sizeof text, format, arguments);
    char *backtrace = strstr(text, "\n    ");
    if (backtrace != NULL && *has_backtrace)
        *backtrace = '\0';
    *has_backtrace |= backtrace != NULL;
    utarray_push_back(lines, &(const char *){text});
    return true;
}

void ledger_add_problem(struct ledger *ledger, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ledger->problems_unlisted +=
        !add_line(&ledger->problems, &ledger->has_backtrace, format, arguments);
    va_end(arguments);
}

void ledger_add_note(struct ledger *ledger, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(&ledger->notes, &(bool){true}, format, arguments);
    va_end(arguments);
}

bool ledger_lists(const UT_array *lines, const char *text)
{
    char *const *line;
    ARRAY_FOREACH (line, lines) {
        if (strcmp(*line, text) == 0)
            return true;
    }
    return false;
}

void ledger_add_wait(struct ledger *ledger, const char *place)
{
    if (!ledger_lists(&ledger->waits, place))
        utarray_push_back(&ledger->waits, &place);
}

void ledger_add_counters(struct ledger *ledger, const struct slice_counters *counters)
{
#define ADD_COUNTER(name) ledger->counters.name += counters->name;
    SLICE_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
}

const char *ledger_reason_name(enum reason reason)
{
    static const char *const names[] = {
#define NAME_REASON(constant, name) [constant] = (name),
        BOUNDARY_REASONS(NAME_REASON)
#undef NAME_REASON
    };
    return names[reason];
}

const char *ledger_quality(const struct ledger *ledger)
{
    return !ledger_is_whole(ledger)                               ? "incomplete"
           : ledger->slices_sampled + ledger->slices_left_out > 0 ? "sample"
                                                                  : "exact";
}

bool ledger_is_whole(const struct ledger *ledger)
{
    return utarray_len(&ledger->problems) == 0;
}

uint64_t ledger_boundaries_missed(const struct ledger *ledger)
{
    uint64_t missed = 0;
    const struct slice_entry *slice;
    ARRAY_FOREACH (slice, &ledger->slices)
        missed += slice->missed;
    return missed;
}
