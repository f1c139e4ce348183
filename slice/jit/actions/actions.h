/* Writes a tool's actions among the instructions of a block. */
#ifndef ACTIONS_ACTIONS_H
#define ACTIONS_ACTIONS_H

#include "slice/jit/actions/spills.h"

/* `w->spills` says how things stand at its start. */
void actions_begin_block(struct action_writer *w, struct sdbi_block *plan);

/* Makes `insn` the current instruction. */
void actions_go_to(struct action_writer *w, const struct sdbi_insn *insn);

bool actions_exist_at(const struct action_writer *w, enum where where);

/* The actions of sdbi_before, and unless it is a `rep`, those of its accesses and its step. */
void actions_emit_before(struct action_writer *w);

/* An instruction that transfers no control, and the actions after it. Sets `span`'s records. */
void actions_emit_instruction(struct action_writer *w, struct span *span);

/* In place of an instruction of any kind that the tool has skipped. */
void actions_emit_skipped(struct action_writer *w);

/* The first half of an indirect branch's lookup, and its actions AT_TAKEN. It leaves things as
 * spills_in_lookup says. */
void actions_begin_lookup(struct action_writer *w, const struct instruction *transfer);

/* The actions AT_AFTER or AT_TAKEN. */
void actions_emit_after(struct action_writer *w, enum where where);

/* touches.c */

/* A bit for each size of line in which the first instruction is fetched from just one line. */
uint32_t touches_list_first_fetches(const struct sdbi_block *plan);

/* After actions_begin_block: writes those fetches now, if their lines have at least that size. */
void touches_emit_first_fetches(struct action_writer *w, uint64_t line_bytes);

/* sums.c */

/* Turns calls that only count into additions, and joins additions to one variable that have no
 * routine between them. What is thereby added early is noted in the cache, for sums_take_back. So
 * call it before the block's translation is added there. */
void sums_simplify(struct action_writer *w, struct sdbi_block *plan);

/* Turns such calls into additions too. Returns whether all that the actions do is add constants. */
bool sums_are_all(struct sdbi_block *plan, struct slice_counters *counters);

/* Turns plain additions into the block's last counts, and returns how many counts that adds. */
size_t sums_defer(struct cache *cache, struct sdbi_block *plan);

/* Takes back what was added early for the instructions after `index`, which a fault or the tool
 * has kept from running. */
void sums_take_back(struct cache *cache, const struct translation *translation, size_t index);

/* filters.c: call when a slice begins, and when code has come or gone. */
void filters_forget(struct jit_context *context);

#endif
