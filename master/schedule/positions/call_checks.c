#include "master/schedule/positions/call_checks.h"

#include "master/schedule/scheduler_parts.h"

#include <unistd.h>

bool call_checks_begin_run(const struct scheduler *s, struct interval *interval)
{
    struct call_check *check = &interval->calls;
    call_log_clear(&check->log);
    check->has_log = check->is_wrong = false;
    const struct call_history *known = &interval->strand->calls.history;
    if (s->serial) /* its lane keeps its own, once it has got that of the parent */
        return interval->index == 0 && (known->frames != NULL || utarray_len(&known->choices) > 0);
    return check->has_truths || utarray_len(&known->choices) > 0;
}

int call_checks_pack(const struct scheduler *s, const struct interval *interval)
{
    const struct call_check *check = &interval->calls;
    const struct call_history *known = &interval->strand->calls.history;
    struct call_history choices = {.choices = known->choices};
    return call_log_pack(s->serial ? known : check->has_truths ? &check->truths : &choices, NULL);
}

int call_checks_take_log(struct interval *interval, int fd)
{
    interval->calls.has_log = true;
    return call_log_unpack(fd, &interval->calls.log);
}

bool call_checks_are_settled(const struct scheduler *s, const struct strand *strand, uint64_t end)
{
    const struct interval *each;
    DL_FOREACH (s->intervals, each) {
        if (each->strand == strand && each->index < end && !each->calls.is_settled &&
            each->state != INTERVAL_DONE)
            return false;
    }
    return true;
}

bool call_checks_must_wait(const struct scheduler *s, const struct interval *interval)
{
    return !s->serial && interval->calls.has_log && !interval->calls.is_settled &&
           (interval->strand->awaited_legacy != 0 ||
            !call_checks_are_settled(s, interval->strand, interval->index));
}

/* Keeps the truth about all that the slice has guessed. Returns whether a wrong guess may have
 * spoiled the history that it leaves, and not only its result. */
static bool compare(struct call_check *check, const struct call_history *known)
{
    const struct call_log *log = &check->log;
    bool is_spoiled = false;
    check->has_truths = true;
    call_history_add_choices(&check->truths, known);
    const struct ifunc_choice *choice;
    ARRAY_FOREACH (choice, &known->choices)
        is_spoiled |= !call_history_has_choice(&log->assumed, *choice);
    check->is_wrong = is_spoiled;
    for (const struct frame *guess = log->assumed.frames; guess != NULL; guess = guess->hh.next) {
        const struct frame *truth = call_history_find(known, guess->slot);
        if (truth == NULL)
            continue;
        call_history_put(&check->truths, truth);
        if (frames_agree(truth, guess))
            continue;
        const struct frame *left = call_history_find(&log->left, guess->slot);
        check->is_wrong = true;
        is_spoiled |= left != NULL && left->return_address == guess->return_address;
    }
    return is_spoiled;
}

/* Whether it has seen a resolver choose, or ends on the way to an IFUNC's choice. */
static bool guides_marks(const struct call_log *log)
{
    for (const struct frame *frame = log->left.frames; frame != NULL; frame = frame->hh.next) {
        if (frame->return_address != 0 && frame->via != 0 && frame->via_link != 0)
            return true;
    }
    return utarray_len(&log->left.choices) > utarray_len(&log->assumed.choices);
}

bool call_checks_judge(struct scheduler *s, struct interval *interval)
{
    struct call_check *check = &interval->calls;
    struct known_calls *known = &interval->strand->calls;
    if (check->has_log && !check->is_settled) {
        /* A slice in between has kept no log, so any of those calls may have ended. */
        if (known->end != interval->index)
            call_history_forget_frames(&known->history);
        if (s->serial || !compare(check, &known->history)) {
            call_history_add_choices(&known->history, &check->log.left);
            call_history_put_frames(&known->history, &check->log.left);
            known->end = interval->index + 1;
            check->is_settled = true;
            check->guides_marks = guides_marks(&check->log);
            legacies_hand_down_calls(s, interval->strand);
        }
    }
    check->is_settled |= !check->is_wrong;
    check->has_log = false;
    call_log_clear(&check->log);
    return !check->is_wrong;
}

void call_check_free(struct call_check *check)
{
    call_log_clear(&check->log);
    call_history_clear(&check->truths);
    if (check->message != NULL && check->result_fd >= 0)
        close(check->result_fd);
    free(check->message);
}
