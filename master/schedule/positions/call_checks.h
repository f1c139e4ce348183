/* Checks each slice's guesses about the calls that were under way at its start; see
 * slice/contract/call_history.h. A slice's result waits until those before it are checked. */
#ifndef POSITIONS_CALL_CHECKS_H
#define POSITIONS_CALL_CHECKS_H

#include "slice/contract/call_history.h"
#include "slice/contract/job.h"

/* A process's history, up to the start of interval `end`. */
struct known_calls {
    struct call_history history;
    uint64_t end;
};

struct call_check {
    bool has_log;    /* from the run in progress */
    bool is_wrong;   /* that run's guesses */
    bool is_settled; /* later intervals need not wait for it */
    bool has_truths;
    bool guides_marks; /* without its log, later slices may not know where an IFUNC is entered */
    struct call_log log;
    struct call_history truths; /* for its further runs */

    struct lane_message *message; /* with which it has finished, while it waits; or NULL */
    int result_fd;                /* likewise, or -1 */
};

struct interval;
struct scheduler;
struct strand;

/* Call as a run starts. Returns whether there is a history to ask for. */
bool call_checks_begin_run(const struct scheduler *s, struct interval *interval);

/* Returns that history as a file, or -errno. */
int call_checks_pack(const struct scheduler *s, const struct interval *interval);

/* Closes `fd`. */
MUST_CHECK int call_checks_take_log(struct interval *interval, int fd);

/* Whether the strand's history has all that its intervals before `end` can add to it. */
bool call_checks_are_settled(const struct scheduler *s, const struct strand *strand, uint64_t end);

bool call_checks_must_wait(const struct scheduler *s, const struct interval *interval);

/* For a run that has come to its end, and need not wait. Returns whether its result is right. */
bool call_checks_judge(struct scheduler *s, struct interval *interval);

void call_check_free(struct call_check *check);

#endif
