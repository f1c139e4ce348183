/* A timer interrupts it anywhere, and the handler tallies its own instructions. */
#include "counted.inc"

#define PASSES 200000000
_start:
    on_signal 14, handler
    system __NR_setitimer, 0, "offset period"
    mov ecx, PASSES
1:  dec ecx
    jnz 1b
    system __NR_rt_sigprocmask, 0, "offset everything", 0, 8
    mov rax, [rip + tally]
    finish_with_rax (3 * CALL_LENGTH + 2 + 2 * PASSES)
handler:
    add qword ptr [rip + tally], 2 + RESTORER_LENGTH
    ret

    .data
period:
    .quad 0, 1000, 0, 1000
everything:
    .quad -1
tally:
    .quad 0
