/* Faults in the middle of a block, in a push, in a fetch, and a trap. A handler skips each. */
#include "counted.inc"

#define PASSES 12
#define HANDLED (2 + RESTORER_LENGTH)
_start:
    .irp signal, 4, 5, 8, 11
    on_signal \signal, handler
    .endr
    mov ebx, PASSES
1:  lea r15, [rip + 2f]
    add r8d, 1
    mov eax, [0]                /* 2 before it */
    nop
2:  lea r15, [rip + 3f]
    xor ecx, ecx
    div ecx                     /* 2 */
3:  lea r15, [rip + 4f]
    ud2                         /* 1 */
4:  lea r15, [rip + 5f]
    int3                        /* 2, as a trap completes */
5:  lea r15, [rip + 6f]
    call [8]                    /* 1 */
6:  lea r15, [rip + 7f]
    jmp data                    /* 2 */
7:  lea r15, [rip + 8f]
    .byte 0x06                  /* 1; no instruction in 64-bit mode */
8:  dec ebx
    jnz 1b
    finish (4 * CALL_LENGTH + 1 + PASSES * (11 + 7 * HANDLED + 2))
handler:
    mov [rdx + CONTEXT_RIP], r15
    ret

    .data
data:
    nop
