/* Every kind of transfer, a jump into an instruction, and a block longer than the limit. */
#include "counted.inc"

#define PASSES 1000000
_start:
    mov ebx, PASSES
1:  call plain                  /* 2 */
    lea r11, [rip + plain]
    call r11                    /* 3 */
    call [rip + pointer]        /* 2 */
    push rax
    push [rip + pointer]
    call [rsp]                  /* 4 */
    call popping                /* 2 */
    lea r10, [rip + 2f]
    jmp r10                     /* 2 */
2:  xor ecx, ecx
    jrcxz 3f + 1                /* 2 */
3:  mov eax, 0x90909090         /* 4, as nops */
    .rept 600
    nop
    .endr
    dec ebx
    jnz 1b
    finish (1 + PASSES * (21 + 600 + 2))
plain:
    ret
popping:
    ret 16

    .data
pointer:
    .quad plain
