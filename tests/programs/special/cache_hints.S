/* Prefetches with every form of address and non-temporal stores, among other accesses to the same
 * few lines. System calls let slices end. */
#include "../cached/cached.inc"

begin
    system __NR_arch_prctl, 0x1002, 192 /* the base of fs */
    mov r12d, 40
1:  mov r13d, 300
2:  pick rax, 131072
    pick rcx, 2048
    pick rdx, 16384
    prefetcht0 [rbx + rcx * 8 + 70]
    add r14, [rbx + rcx]
    prefetcht1 [rbx + rax]
    mov [rbx + rdx], r14
    movnti [rbx + rcx], r14
    add r14, [rbx + rcx]
    prefetcht2 [rbx + rax - 4096]
    prefetchnta [rbx + rdx + 64]
    add [rbx + rdx + 61], r14d
    prefetchw [ebx + edx + 128]
    prefetcht0 fs:[rbx + rax]
    prefetcht0 [rip + arena + 640]
    prefetcht0 [rip + arena + 4096 + 640]
    prefetcht1 [r15] /* it is wild, and does not fault */
    .byte 0x0f, 0x18, 0xc8 /* a prefetch of a register is a nop */
    add r14, [rbx + rax]
    and rdx, -16
    movntps [rbx + rdx], xmm0
    movntdqa xmm1, [rbx + rdx + 32] /* an ordinary read */
    test r13b, 15
    jnz 3f
    movq xmm2, r15
    lea rdi, [rbx + rcx]
    maskmovdqu xmm0, xmm2
    lea rsi, [rbx + rax]
    mov ecx, 150
    rep movsb
3:  dec r13d
    jnz 2b
    system __NR_getpid
    dec r12d
    jnz 1b
end
