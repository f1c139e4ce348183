/* Loops of one block, left by a fault or by their branch after every remainder of rounds. In the
 * second the carry is live. */
#include "counted.inc"

#define PASSES 8
#define ROUNDS 16000000 /* long enough for a timer boundary between two faults */
#define ALL_ROUNDS (PASSES * ROUNDS + PASSES * (PASSES + 1) / 2)
#define BYTES (1 << 24)
#define HANDLED (2 + RESTORER_LENGTH)
_start:
    on_signal 11, handler
    system __NR_mprotect, "offset guard", 4096, 0
    mov ebx, PASSES
1:  lea r15, [rip + 3f]
    lea rsi, [guard - ROUNDS]
    sub rsi, rbx
2:  add r8d, 1
    add dl, [rsi]               /* 1 before it in the last round */
    inc rsi
    jnz 2b
3:  lea ecx, [rbx + ROUNDS]
    xor eax, eax
    stc
4:  adc rax, -1                 /* a slice that lost the carry would diverge */
    dec ecx
    jnz 4b
    dec ebx
    jnz 1b
    finish (2 * CALL_LENGTH + 1 + 7 * ALL_ROUNDS + PASSES * (3 + 1 + HANDLED + 5))
handler:
    mov [rdx + CONTEXT_RIP], r15
    ret

    .bss
    .balign 4096
    .skip BYTES
guard:
    .skip 4096
