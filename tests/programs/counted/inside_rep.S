/* Nearly all its time goes inside rep instructions, each of which counts once. */
#include "counted.inc"

#define BYTES 4000000
#define PASSES 20
_start:
    mov ebx, PASSES
1:  lea rdi, [rip + first]
    mov ecx, BYTES
    mov eax, ebx
    rep stosb
    lea rsi, [rip + first]
    lea rdi, [rip + second]
    mov ecx, BYTES / 8
    rep movsq
    lea rsi, [rip + first]
    lea rdi, [rip + second]
    mov ecx, BYTES / 4
    repe cmpsd
    rep stosb                   /* no iterations */
    dec ebx
    jnz 1b
    finish (1 + 15 * PASSES)

    .bss
first:
    .skip BYTES
second:
    .skip BYTES
