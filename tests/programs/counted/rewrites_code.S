/* It turns two nops into one and back, in the block that it is running. */
#include "counted.inc"

#define PASSES 2000
#define SPINS 30000
    .section .rewritten, "awx", @progbits
_start:
    mov ebx, 2 * PASSES
1:  xor byte ptr [rip + 2f], 0x90 ^ 0x66
2:  nop
    nop
    mov ecx, SPINS
3:  dec ecx
    jnz 3b
    dec ebx
    jnz 1b
    finish (1 + PASSES * (3 + 2 * (4 + 2 * SPINS)))
