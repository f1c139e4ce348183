/* Forty loops, one after another, at rising addresses. */
#include "counted.inc"

#define PASSES 3000000
_start:
    .rept 20
    mov ecx, PASSES
1:  loop 1b
    mov ecx, PASSES
1:  dec ecx
    jnz 1b
    .endr
    finish (20 * (2 + 3 * PASSES))
