/* The pipeline as a client of the job runner. */
#ifndef PIPELINE_JOBS_H
#define PIPELINE_JOBS_H

#include "master/pipeline/pipeline.h"

/* For an action that has a lane. */
void jobs_perform(struct pipeline *p, const struct action *action);

/* Tells the slices that follow the master how far they may go. */
void jobs_feed(struct pipeline *p);

/* The process that has the lane now; or 0. */
pid_t jobs_find_process(const struct lane_slot *slot);

/* Whether the interval's slice has been told all of its journal, and could be told more by now. */
bool jobs_is_starved(const struct interval *interval);

/* Has a direct job finished, if its proxy is there yet. */
void jobs_dismiss_proxy(struct proxy *proxy);

/* failures.c: the ON_LAUNCH_FAILED for a slice that `err` has kept from starting. */
struct event failures_explain_start(const struct interval *interval, int err);

/* Names a limit of the program's that would make any slice crash, or gives NULL. Takes NULL too. */
const char *failures_blame_limit(const struct interval *interval);

/* Whether -fault asks for that in the interval's next run. */
bool failures_apply(const struct scheduler *s, const struct interval *interval, unsigned kind);

/* For a slice's process that has been forked, and has not started. */
void failures_inject(const struct scheduler *s, const struct interval *interval,
                     struct tracee *process, struct job *job);

#endif
