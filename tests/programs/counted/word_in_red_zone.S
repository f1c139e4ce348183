/* The only state that changes is one unaligned word below the stack pointer. */
#include "counted.inc"

#define PASSES 100000000
_start:
    mov dword ptr [rsp - 101], PASSES
1:  sub dword ptr [rsp - 101], 1
    jnz 1b
    finish (1 + 2 * PASSES)
