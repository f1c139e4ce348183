/* SIGKILL gives the tracer no stop, but it comes inside a system call. */
#include "counted.inc"

#define PASSES 60000000
_start:
    mov ecx, PASSES
1:  dec ecx
    jnz 1b
    mov eax, 2 + 2 * PASSES
    announce (2 * CALL_LENGTH)
    system __NR_getpid
    system __NR_kill, rax, 9
