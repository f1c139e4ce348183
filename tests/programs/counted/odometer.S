/* Bytes on three pages count, so that each one alone often has the boundary's value. The
 * carry flag differs throughout the first round, and no probe can test that. */
#include "counted.inc"

#define ROUNDS 3
_start:
1:  inc byte ptr [rip + digits]
    jnz 1b
    inc byte ptr [rip + digits + 4096]
    jnz 1b
    inc byte ptr [rip + digits + 8192]
    jnz 1b
    inc byte ptr [rip + rounds]
    cmp byte ptr [rip + rounds], ROUNDS
    jne 1b
    finish (ROUNDS * (2 * 256 * 256 * 256 + 2 * 256 * 256 + 2 * 256 + 3))

    .bss
digits:
    .skip 3 * 4096
rounds:
    .skip 1
