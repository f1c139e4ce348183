/* The only state that changes is one word, far into the .bss. */
#include "counted.inc"

#define PASSES 60000000
_start:
1:  inc dword ptr [rip + counter]
    cmp dword ptr [rip + counter], PASSES
    jne 1b
    finish (3 * PASSES)

    .bss
    .skip 50000000
counter:
    .skip 4
