/* Calls that the table lacks are cuts, and so is one that fails halfway. */
#include "counted.inc"

#define PASSES 80000000
_start:
    mov ecx, PASSES
1:  dec ecx
    jnz 1b
    system 100000
    system __NR_sched_rr_get_interval, 0, "offset answer"
    system __NR_uname, 8        /* EFAULT */
    finish (1 + 2 * PASSES + 3 * CALL_LENGTH)

    .bss
answer:
    .skip 16
