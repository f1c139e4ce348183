/* Carries out a function's return actions without translating them. After a tail call any `ret` in
 * the program may be that function's, and their code cannot be put at them all. */
#ifndef HOOKS_INTERPRET_H
#define HOOKS_INTERPRET_H

#include "slice/instrument/images.h"
#include "slice/jit/context.h"

/* `context` has all registers, as they are before the `ret`. */
void interpret_return_actions(const struct sdbi_function *function, struct jit_context *context);

#endif
