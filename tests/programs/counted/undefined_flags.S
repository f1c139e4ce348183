/* At its calls and its timer boundaries some flags are undefined, and differ between processors. So
 * does the MXCSR mask that it saves. */
#include "counted.inc"

#define ROUNDS 3
#define PASSES 2000000

/* 1 + CALL_LENGTH instructions, which leave the flags from the call in memory. */
.macro keep_flags place
    system __NR_getpid
    mov [kept + 8 * \place], r11
.endm

_start:
    mov ebp, ROUNDS
    mov ebx, 0x9e3779b9
1:  mov ecx, PASSES
2:  lea rbx, [rbx + rcx]
    imul rbx, rbx, 69069
    jmp 3f
3:  rol rbx, 7
    loop 2b
    keep_flags 0
    mov rax, rbx
    shr rax, 3
    keep_flags 1
    xor edx, edx
    mov rax, rbx
    div rbp
    keep_flags 2
    bsr rax, rbx
    keep_flags 3
    fxsave [image]
    dec ebp
    jnz 1b
    finish (2 + ROUNDS * (1 + 5 * PASSES + 4 * (1 + CALL_LENGTH) + 9))

    .data
    .balign 16
image:
    .fill 512, 1, 0x55
kept:
    .fill 4, 8, 0
