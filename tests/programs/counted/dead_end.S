/* A timer stops it in the rep, and the next block lies in memory that is not executable. */
#include "counted.inc"

#define PASSES 3
#define BYTES (4 << 20)
_start:
    on_signal 11, handler
    mov ebx, PASSES
1:  lea rsi, [rip + zeros]
    mov ecx, BYTES
    rep lodsb
    jmp data
back:
    dec ebx
    jnz 1b
    finish (CALL_LENGTH + 1 + PASSES * (4 + 2 + RESTORER_LENGTH + 2))
handler:
    mov qword ptr [rdx + CONTEXT_RIP], offset back
    ret

    .data
data:
    cmp eax, eax
    ret
    .bss
zeros:
    .skip BYTES
