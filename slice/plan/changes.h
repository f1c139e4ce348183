/* A tool's changes to instructions, registers and memory. slice/jit/changes.c runs its routines. */
#ifndef PLAN_CHANGES_H
#define PLAN_CHANGES_H

#include "slice/contract/machine.h"

#include <ucontext.h>

/* Where a signal's frame has each general register. */
static const uint8_t ucontext_places[GPR_COUNT] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

/* Ends the tool unless the program runs directly. */
void changes_require_direct(const char *function);

/* Call after a fault. Returns whether the instruction has a moved access. */
bool changes_undo_moves(struct registers *registers);

#endif
