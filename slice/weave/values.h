/* Code that works out the values of actions. None of it changes the program's state. */
#ifndef WEAVE_VALUES_H
#define WEAVE_VALUES_H

#include "slice/weave/loans.h"

/* Whether the value is known now; if so, sets `number`. */
bool value_is_constant(const struct weaver *w, sdbi_value value, uint64_t *number);

/* `to` has been taken, and is not rax. Other registers that it needs are not left busy. */
void value_load(struct weaver *w, enum gpr to, sdbi_value value);

/* Returns a busy register that holds the value, and that must not be changed. */
enum gpr value_fetch(struct weaver *w, sdbi_value value);

/* The address of a memory operand, in busy registers that must not be changed. Up to `reach` may
 * be added to its displacement. */
struct memory value_fetch_address(struct weaver *w, size_t operand, int32_t reach);

/* The parts of an address: all but its segment; and then that. */
void value_load_offset(struct weaver *w, enum gpr to, const struct access *access);
void value_add_segment(struct weaver *w, enum gpr to, const struct access *access);

/* The exit by which the engine does something for the action in hand, and comes back. */
void value_emit_service(struct weaver *w, enum exit_kind kind, unsigned detail);

#endif
