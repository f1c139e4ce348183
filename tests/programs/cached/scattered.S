/* Loads, stores and updates of every size at random places, so that many straddle two lines. */
#include "cached.inc"

begin
    mov r13d, 400000
1:  pick rax, ARENA_BYTES
    add r14, [rbx + rax]
    pick rax, 65536
    mov [rbx + rax], r14d
    add [rbx + rax + 61], r14w
    pick rcx, 8192
    movdqu xmm0, [rbx + rcx]
    movdqu [rbx + rax * 2 + 7], xmm0
    movzx edx, byte ptr [rbx + rcx * 8]
    add r14, rdx
    dec r13d
    jnz 1b
end
