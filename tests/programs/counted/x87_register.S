/* The only state that changes is one x87 register. */
#include "counted.inc"

#define PASSES 15000000
_start:
    fld1
    fild dword ptr [rip + passes]
    fldz
1:  fadd st, st(2)
    fcomi st, st(1)
    jne 1b
    finish (3 + 3 * PASSES)

    .data
passes:
    .long PASSES
