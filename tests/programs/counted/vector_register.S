/* The only state that changes is one SSE register. */
#include "counted.inc"

#define PASSES 40000000
_start:
    mov eax, PASSES
    cvtsi2sd xmm9, eax
    mov eax, 1
    cvtsi2sd xmm1, eax
1:  addsd xmm12, xmm1
    comisd xmm12, xmm9
    jne 1b
    finish (4 + 3 * PASSES)
