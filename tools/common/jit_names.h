/* Names for the code that lies in no image. A JIT compiler may write its perf map after the code
 * has run, so a slice counts such code by instruction, and the report names it. */
#ifndef COMMON_JIT_NAMES_H
#define COMMON_JIT_NAMES_H

#include <superdbi.h>

#define JIT_IMAGE "[jit]"

struct jit_insn {
    uint64_t address, size;
};

/* For a process's `report`: all such instructions that it has run. It sorts them. */
void jit_names_learn(struct jit_insn *insns, size_t count);

/* The name of the code at `address`, such as "f | g" if either may have run there; or NULL. It
 * lasts as long as the process. */
const char *jit_names_find(uint64_t address);

#endif
