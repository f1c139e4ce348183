/* The program of `emulated`, which was recorded on QEMU's Haswell. Its undefined flags and its
 * fxsave differ from those of real processors. It was made by
 *
 *     cc -nostdlib -static -no-pie -o /tmp/flags emulated.S
 *     superdbi record -out emulated -cpu v3 -spmsec 2 -repeatable -skip 10 -- /tmp/flags
 *
 * -skip leaves out the first slice, which holds the kernel's vDSO. */
#define _start flags_start
#include "../programs/counted/undefined_flags.S"
#undef _start

        .text
        .globl _start
_start: mov rdi, 0x7f0000000000
        mov rsi, 0xfff8000000
        mov eax, __NR_munmap
        syscall
        mov eax, 1000                   /* no such call, so a cut */
        syscall
        lea rsp, [stack_end]
        nop
        nop
        jmp flags_start

        .bss
        .skip 64
stack_end:
