/* A child process starts inside or outside the windows, as its parent was when it forked. It also
 * takes over the calls that were under way then. */
#include "master/schedule/scheduler_parts.h"

/* Where a process stood when it forked. */
struct legacy {
    const struct strand *parent; /* NULL once all is known */
    struct origin origin;
    bool has_position, has_calls;
    struct position position;
    struct call_history calls;
};

static const UT_icd legacy_icd = {.sz = sizeof(struct legacy)};

uint64_t scheduler_bequeath(struct scheduler *s, const struct strand *parent, bool is_analysed)
{
    ledger_process(s->ledger, parent->process)->children++;
    bool gets_lane = is_analysed && scheduler_copies_at_forks(s);
    if (s->windows->is_from_file ||
        (windows_are_settled(s->windows, windows_first_position(s->windows, 0)) &&
         !scheduler_is_recording(s) && !gets_lane && !(is_analysed && s->follows_calls)))
        return 0;
    if (s->legacies == NULL)
        utarray_new(s->legacies, &legacy_icd);
    utarray_push_back(s->legacies, &((struct legacy){.parent = parent,
                                                     .origin = {parent->process, parent->opened}}));
    if (gets_lane)
        lineage_promise(s, parent, utarray_len(s->legacies));
    return utarray_len(s->legacies);
}

static bool awaits_calls(const struct legacy *legacy, const struct strand *strand)
{
    return legacy->parent == strand && !legacy->has_calls;
}

bool legacies_need_calls(const struct scheduler *s, const struct interval *interval)
{
    /* In a replay, a child may be given its legacy only once this interval has run. */
    if (scheduler_copies_at_forks(s) || s->recorded != NULL)
        return !scheduler_copies_at_forks(s);
    for (size_t i = s->legacies_known; s->legacies != NULL && i < utarray_len(s->legacies); i++) {
        const struct legacy *legacy = _utarray_eltptr(s->legacies, i);
        if (awaits_calls(legacy, interval->strand) && legacy->origin.index == interval->index + 1)
            return true;
    }
    return false;
}

static void take_calls(struct legacy *legacy)
{
    const struct known_calls *known = &legacy->parent->calls;
    legacy->has_calls = true;
    call_history_add_choices(&legacy->calls, &known->history);
    if (known->end == legacy->origin.index)
        call_history_put_frames(&legacy->calls, &known->history);
}

void legacies_hand_down_calls(struct scheduler *s, const struct strand *strand)
{
    for (size_t i = s->legacies_known; s->legacies != NULL && i < utarray_len(s->legacies); i++) {
        struct legacy *legacy = _utarray_eltptr(s->legacies, i);
        if (awaits_calls(legacy, strand) && strand->calls.end >= legacy->origin.index)
            take_calls(legacy);
    }
}

/* Whether no slice before the fork can still add to the parent's history. */
static bool are_calls_final(const struct scheduler *s, const struct legacy *legacy)
{
    bool has_marks =
        windows_have_mark(s->windows, MARK_START) || windows_have_mark(s->windows, MARK_STOP);
    if (!(s->follows_calls || has_marks) || scheduler_copies_at_forks(s))
        return true;
    return legacy->parent->awaited_legacy == 0 &&
           call_checks_are_settled(s, legacy->parent, legacy->origin.index);
}

void legacies_hand_down(struct scheduler *s, const struct strand *strand, bool is_last_chance)
{
    for (size_t i = s->legacies_known; s->legacies != NULL && i < utarray_len(s->legacies); i++) {
        struct legacy *legacy = _utarray_eltptr(s->legacies, i);
        bool is_known = is_last_chance || !scheduler_is_placing(s, strand) ||
                        (strand->awaited_legacy == 0 && strand->placed >= legacy->origin.index);
        if (legacy->parent == strand && is_known && !legacy->has_position) {
            legacy->has_position = true;
            legacy->position =
                (struct position){.is_open = strand->position.is_open,
                                  .is_late = windows_are_over(s->windows, strand->position)};
        }
        if (awaits_calls(legacy, strand) && (is_last_chance || are_calls_final(s, legacy)))
            take_calls(legacy);
        if (legacy->has_position && legacy->has_calls)
            legacy->parent = NULL;
        s->legacies_known += i == s->legacies_known && legacy->parent == NULL;
    }
}

void legacies_inherit(struct scheduler *s, struct strand *strand)
{
    struct legacy *legacy = _utarray_eltptr(s->legacies, strand->awaited_legacy - 1);
    if (legacy->parent != NULL)
        return;
    strand->position = legacy->position;
    strand->awaited_legacy = 0;
    call_history_add_choices(&strand->calls.history, &legacy->calls);
    call_history_put_frames(&strand->calls.history, &legacy->calls);
    /* Any other heir has come by way of an execve, and has no use for them. */
    call_history_clear(&legacy->calls);
    ledger_process(s->ledger, strand->process)->position = strand->position;
}

struct origin legacies_find_origin(const struct scheduler *s, uint64_t legacy)
{
    return ((const struct legacy *)_utarray_eltptr(s->legacies, legacy - 1))->origin;
}
