/* Reads each byte of its environment and then runs two loops, whose places in the run thus depend
 * on the environment's length. The files in tests/regions/ are made from it, by
 *
 *     superdbi -repeatable -t bbv -interval 1000 -o version-1.bb -- walks_environment
 *     superdbi simpoint -k 3 version-1.bb -o version-1.regions
 */
#include <sys/syscall.h>

        .intel_syntax noprefix
        .globl _start
        .p2align 12                     /* checksums go by the place within a page */
_start: mov rax, [rsp]
        lea rbx, [rsp + 8 * rax + 16]
variable:
        mov rsi, [rbx]
        test rsi, rsi
        jz loops
1:      lodsb
        test al, al
        jnz 1b
        add rbx, 8
        jmp variable

loops:  mov ecx, 1000
2:      dec ecx
        jnz 2b
        mov ecx, 1000
3:      nop
        dec ecx
        jnz 3b
        xor edi, edi
        mov eax, SYS_exit_group
        syscall
