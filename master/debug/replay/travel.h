/* Moves the debugger's place through the run, in either direction. */
#ifndef REPLAY_TRAVEL_H
#define REPLAY_TRAVEL_H

#include "master/debug/replay/journey.h"

/* Waits for the first slice. Returns false if there is none. */
bool travel_begin(struct journey *j);

/* A debug replay that stands at the debugger's place, until the next move; or NULL. */
struct worker *travel_replay(struct journey *j);

/* A tool search that stands there, or for a serial tool as far as that has come; or NULL. */
struct worker *travel_reach_tool(struct journey *j);

struct arrival travel_continue(struct journey *j);
struct arrival travel_continue_back(struct journey *j);

/* Other threads may have to run first. With `is_alone`, they meet no points on the way. */
struct arrival travel_step(struct journey *j, int32_t thread, bool is_alone);
struct arrival travel_step_back(struct journey *j, int32_t thread);

/* A position is the number of instructions that the process has completed. */
struct arrival travel_to(struct journey *j, uint64_t position);
uint64_t travel_position(const struct journey *j, struct place place);

/* The earliest that can be gone back to. */
struct place travel_start(const struct journey *j);

/* gaps.c */

/* Whether the gap after that slice needs looking at. */
bool gaps_may_write(const struct history *history, uint64_t slice, GBytes *points);

/* The watched bytes, from a debug replay at the end of its slice. NULL gives NULL. */
GPtrArray *gaps_remember(struct worker *replay, GBytes *points);

/* Whether any differ at the start of slice `next`. `remembered` may be NULL. */
bool gaps_find_write(struct history *history, uint64_t next, GBytes *points,
                     const GPtrArray *remembered, struct debug_point *found);

#endif
