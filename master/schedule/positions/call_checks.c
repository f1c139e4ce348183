#include "master/schedule/positions/call_checks.h"

#include "master/schedule/scheduler_parts.h"

#include <unistd.h>

bool call_checks_begin_run(struct interval *interval)
{
    struct call_check *check = &interval->calls;
    call_log_clear(&check->log);
    check->has_log = check->is_wrong = false;
    return check->has_truths || utarray_len(&interval->strand->calls.history.choices) > 0;
}

int call_checks_pack(const struct interval *interval)
{
    const struct call_check *check = &interval->calls;
    struct call_history choices = {.choices = interval->strand->calls.history.choices};
    return call_log_pack(check->has_truths ? &check->truths : &choices, NULL);
}

int call_checks_take_log(struct interval *interval, int fd)
{
    interval->calls.has_log = true;
    return call_log_unpack(fd, &interval->calls.log);
}

bool call_checks_must_wait(const struct scheduler *s, const struct interval *interval)
{
    if (!interval->calls.has_log || interval->calls.is_settled)
        return false;
    for (const struct interval *other = s->intervals; other != interval; other = other->next) {
        if (other->strand == interval->strand && !other->calls.is_settled &&
            other->state != INTERVAL_DONE)
            return true;
    }
    return false;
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

static void advance(struct call_history *known, const struct call_history *left)
{
    call_history_add_choices(known, left);
    for (const struct frame *frame = left->frames; frame != NULL; frame = frame->hh.next) {
        if (frame->return_address != 0)
            call_history_put(known, frame);
        else
            call_history_remove(known, frame->slot);
    }
}

bool call_checks_judge(struct interval *interval)
{
    struct call_check *check = &interval->calls;
    struct known_calls *known = &interval->strand->calls;
    if (check->has_log && !check->is_settled) {
        /* A slice in between has kept no log, so any of those calls may have ended. */
        if (known->end != interval->index)
            call_history_forget_frames(&known->history);
        if (!compare(check, &known->history)) {
            advance(&known->history, &check->log.left);
            known->end = interval->index + 1;
            check->is_settled = true;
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
