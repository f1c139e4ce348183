/* It dies in the middle of a block. What follows the fault does not count. */
#include "counted.inc"

#define PASSES 60000000
_start:
    mov ecx, PASSES
1:  dec ecx
    jnz 1b
    mov eax, 2 + 2 * PASSES
    announce 2
    nop
    xor eax, eax
    mov eax, [rax]
    nop
    nop
