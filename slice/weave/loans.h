/* Borrowing the program's registers and flags for the code of actions.
 *
 * What is borrowed stays so until the program needs it, so that the actions of a block share the
 * cost. Nothing is borrowed from one block into the next. Code that may be skipped or repeated
 * ends with loans_revert, so that all paths agree on where things are.
 */
#ifndef WEAVE_LOANS_H
#define WEAVE_LOANS_H

#include "slice/instrument/plan.h"

struct loans {
    uint16_t borrowed; /* their values are in the context */
    bool flags_borrowed;
    bool flags_in_rax; /* or else in the context */

    /* A register may hold a buffer's cursor, past which `pending` bytes have been written. */
    int cursor;
    unsigned buffer, pending;
};

/* The state of one block's emission, shared by the files of this folder. */
struct weaver {
    struct cache *cache;
    struct slice_counters *counters;
    bool careful;
    bool checks_targets; /* two executable addresses may agree in their low 32 bits */
    const struct draft *draft;
    const struct sdbi_insn *insn; /* the instruction in hand */
    size_t position;              /* its index, or one more once it has run */
    size_t last_with_actions;
    enum where where;
    struct loans loans;
    uint16_t busy; /* registers that the action in hand is using */
};

/* Goes to the point before instruction `position`, and forgets what is dead there. */
void loans_move_to(struct weaver *w, size_t position);

/* Each of these makes registers busy and free to overwrite. loans_take gives neither rax, which
 * saving the flags needs, nor rsp. */
enum gpr loans_take(struct weaver *w);
void loans_take_these(struct weaver *w, uint16_t registers);

/* Returns a busy register that holds the program's `reg`: itself, or a copy. */
enum gpr loans_read(struct weaver *w, enum gpr reg);

/* Puts the program's `reg` into `to`, which has been taken. */
void loans_copy(struct weaver *w, enum gpr to, enum gpr reg);

void loans_take_flags(struct weaver *w);
void loans_give_back_flags(struct weaver *w);
void loans_give_back(struct weaver *w, uint16_t registers);

/* Gives back all that the program's instruction uses. */
void loans_give_back_for(struct weaver *w, const struct instruction *instruction);
void loans_give_back_all(struct weaver *w);

/* Registers that hold nothing of worth. */
uint16_t loans_spare(const struct weaver *w);

/* Returns the place of the buffer's next record, for which there is room. */
struct memory loans_claim_record(struct weaver *w, unsigned buffer, unsigned size);

/* Moves the buffer's cursor past the records written, and lets its register go. */
void loans_commit(struct weaver *w);

/* Returns the state to which loans_revert leads back. */
struct loans loans_mark(struct weaver *w);
void loans_revert(struct weaver *w, struct loans mark);

#endif
