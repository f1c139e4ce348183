/* Runs writable code with alignment checks on, and then fails one. */
#include "counted.inc"

#define PASSES 20
_start:
    on_signal 7, handler
    pushfq
    or dword ptr [rsp], 0x40000
    popfq
    mov ecx, PASSES
1:  call writable
    dec ecx
    jnz 1b
    mov eax, [rip + words + 1]
    ud2
handler:
    finish (CALL_LENGTH + 4 + 6 * PASSES)

    .section .rewritten, "awx"
    nop
writable:
    imul eax, ecx, 4160
    mov eax, [rax + words]
    ret

    .bss
    .balign 8
words:
    .skip 4160 * (PASSES + 1)
