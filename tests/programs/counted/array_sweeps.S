/* Registers repeat on every sweep, and each pass changes another word. */
#include "counted.inc"

#define WORDS 500000
#define SWEEPS 120
_start:
    lea rbx, [rip + array]
1:  mov ecx, WORDS
2:  inc dword ptr [rbx + 4 * rcx - 4]
    dec ecx
    jnz 2b
    cmp dword ptr [rbx], SWEEPS
    jne 1b
    finish (1 + SWEEPS * (3 + 3 * WORDS))

    .bss
array:
    .skip 4 * WORDS
