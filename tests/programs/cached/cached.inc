/* Each program here touches fixed addresses only, so that Cachegrind sees the same ones. Every
 * value that is loaded is used, since Valgrind drops the loads of others. */
#include "../counted/counted.inc"

#define ARENA_BYTES (1 << 21)

    .bss
    .balign 4096
arena:
    .skip ARENA_BYTES + 4096
stack_top:
    .text

.macro begin
_start:
    lea rsp, [rip + stack_top]
    lea rbx, [rip + arena]
    mov r15d, 12345
.endm

/* Puts in `reg` a pseudo-random offset below `limit`, a power of two. */
.macro pick reg, limit
    imul r15, r15, 1103515245
    add r15, 12345
    mov \reg, r15
    shr \reg, 20
    and \reg, \limit - 1
.endm

.macro end
    push r14
    system __NR_exit_group
.endm
