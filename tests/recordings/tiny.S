/* The program of the recordings beside it. Version 1 was made as /tmp/tiny, by
 *
 *     cc -nostdlib -static -no-pie -o /tmp/tiny tiny.S
 *     superdbi record -out version-1 -cpu x86-64-v2 -repeatable -spmsec 4 -skip 10 -- /tmp/tiny
 *
 * -skip leaves out the first slice, which holds the kernel's vDSO. Each of parts-1 was made by
 *
 *     superdbi replay version-1 -skip 10 -length 100 -partial TOOL.part -t TOOL -o out.gz
 *
 * but for lines.part, which is by `coverage -lcov`, of a build with -g. */
#include <sys/syscall.h>

        .intel_syntax noprefix
        .globl _start
        .type _start, @function
_start: mov rdi, 0x7f0000000000
        mov rsi, 0xfff8000000
        mov eax, SYS_munmap
        syscall
        mov eax, 1000                   /* no such call, so a cut */
        syscall                         /* 6 so far */

        mov ecx, 30000000
1:      mov [counter], ecx
        dec ecx
        jnz 1b                          /* 90,000,007 */

        xor eax, eax
        cpuid
        lea rdi, [own_file]
        xor esi, esi
        mov eax, SYS_open
        syscall
        mov r8, rax
        xor edi, edi
        mov esi, 4096
        mov edx, 1                      /* PROT_READ */
        mov r10d, 2                     /* MAP_PRIVATE */
        xor r9d, r9d
        mov eax, SYS_mmap
        syscall
        movzx ebx, byte ptr [rax + 1]   /* 'E', which is 69 */
        mov eax, SYS_fork
        syscall                         /* 90,000,024 */

        test eax, eax
        jz child
        mov edi, eax
        xor esi, esi
        xor edx, edx
        xor r10d, r10d
        mov eax, SYS_wait4
        syscall
finish: mov edi, 3
        mov eax, SYS_exit_group
        syscall                         /* 90,000,035 */

child:  dec ebx
        jnz child
        jmp finish                      /* 2 + 2 * 69 + 1 + 3 = 144 */
        .size _start, . - _start

        .data
counter:  .long 0
own_file: .asciz "/proc/self/exe"
