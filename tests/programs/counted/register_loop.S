/* The plainest loop: a register counts. */
#include "counted.inc"

#define PASSES 150000000
_start:
    mov ecx, PASSES
1:  dec ecx
    jnz 1b
    finish (1 + 2 * PASSES)
