/* A child by fork and one by vfork count down beside their parent. The total is announced. */
#include "counted.inc"

#define PASSES 30000000
#define LOOP_LENGTH (1 + 2 * PASSES)
#define CHILD_LENGTH (2 + LOOP_LENGTH + CALL_LENGTH)

.macro count_down
    mov ecx, PASSES
1:  dec ecx
    jnz 1b
.endm

_start:
    system __NR_fork
    test eax, eax
    jz child
    system __NR_vfork
    test eax, eax
    jz child
    count_down
    system __NR_wait4, -1
    system __NR_wait4, -1
    finish (2 * (CALL_LENGTH + 2 + CHILD_LENGTH) + LOOP_LENGTH + 2 * CALL_LENGTH)
child:
    count_down
    system __NR_exit_group
