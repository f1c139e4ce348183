/* No block overwrites the flags, so counters and the probe must keep them. */
#include "counted.inc"

#define PASSES 20000000
_start:
    mov ecx, PASSES
    mov al, 0x7f
    add al, 1                   /* sets OF and SF */
    stc
1:  jno wrong
    jnc wrong
    jns wrong
    jz wrong
    loop 1b
    finish (4 + 5 * PASSES)
wrong:
    ud2
