/* The code of values and of the larger kinds of action, which actions.c puts together. */
#ifndef ACTIONS_EMITTERS_H
#define ACTIONS_EMITTERS_H

#include "slice/jit/actions/spills.h"

/* values.c */

/* Whether the value is known at translation time; if so, sets `number`. */
bool value_is_constant(const struct action_writer *w, sdbi_value value, uint64_t *number);

/* `to` has been reserved, and is not rax. Other registers that it needs are not left busy. */
void value_load(struct action_writer *w, enum gpr to, sdbi_value value);

/* Returns a busy register that holds the value, and that must not be changed. */
enum gpr value_fetch(struct action_writer *w, sdbi_value value);

/* The address of a memory operand, in busy registers that must not be changed. Up to `reach` may
 * be added to its displacement. */
struct memory value_fetch_address(struct action_writer *w, size_t operand, int32_t reach);

/* The two halves of an address: the first loads all but the segment's base, the second adds it. */
void value_load_offset(struct action_writer *w, enum gpr to, const struct access *access);
void value_add_segment(struct action_writer *w, enum gpr to, const struct access *access);

/* An exit at which the engine does something for the current action, and then comes back. */
void value_emit_service(struct action_writer *w, enum exit_kind kind, unsigned detail);

/* Says that the detour which is written next belongs to the instruction just written. */
void value_note_detour(struct action_writer *w);

/* calls.c */

/* After an ACTION_TEST, the result is in rax, and the flags are spilled. */
void call_emit(struct action_writer *w, const struct action *action);

/* For ACTION_SET and those after it. */
void change_emit(struct action_writer *w, const struct action *action);

/* elements.c */

struct element_loop {
    struct spills spills;
    uint8_t *head, *way_out;
};

struct element_loop elements_begin_loop(struct action_writer *w, const struct access *access);
void elements_end_loop(struct action_writer *w, struct element_loop loop);

/* touches.c */

/* Decides where in the block each touch of an LRU is made, and which are made together. */
void touches_plan(struct action_writer *w, const struct sdbi_block *plan);

/* Those that are to be made at the current point. */
void touches_emit_due(struct action_writer *w);

/* The touch of one element, in a loop over them. */
void touches_emit_element(struct action_writer *w, const struct action *action);

/* The touches of all of a `rep`'s repetitions, before it runs. */
void touches_emit_repetitions(struct action_writer *w);

/* Calls a stub of lru/lru.h for all the elements of a `rep`. */
void touches_call_for_repetitions(struct action_writer *w, const void *sites, const uint8_t *stub);

/* The first half of a call of a stub of lru/lru.h, up to the push of the clock. */
void touches_begin_stub_call(const struct action_writer *w, struct emitter *e);

/* And its end, from the call on. */
void touches_call_stub(const struct action_writer *w, struct emitter *e, const uint8_t *stub);

/* tallies.c. The first three are as those of touches. */

void tallies_emit_due(struct action_writer *w);
void tallies_emit_element(struct action_writer *w, const struct action *action);
void tallies_emit_repetitions(struct action_writer *w);
void tallies_emit_switch(struct action_writer *w);

/* filters.c */

struct filter_detour {
    struct spills spills;
    struct emitter main_path;
};

/* For an ACTION_FILTER. Until filter_end_detour, code is written into the detour. */
struct filter_detour filter_begin_detour(struct action_writer *w, const struct action *action);
void filter_end_detour(struct action_writer *w, struct filter_detour detour);

#endif
