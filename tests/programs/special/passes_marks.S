/* One instruction, and then 1,000 passes of seven: `marked` is the second, and a mark the fifth. */
#include "../counted/counted.inc"

_start:
    mov r12d, 1000
1:  call marked
    mov ebx, 0x111
    .byte 0x64, 0x67, 0x90
    dec r12d
    jnz 1b
    system __NR_exit_group

    .type marked, @function
marked:
    nop
    ret
    .size marked, . - marked
