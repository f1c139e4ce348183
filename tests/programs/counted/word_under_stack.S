/* The only state that changes lies far below the stack pointer, as a coroutine's may. */
#include "counted.inc"

#define PASSES 50000000
_start:
    mov qword ptr [rsp - 70000], PASSES
1:  sub qword ptr [rsp - 70000], 1
    jnz 1b
    finish (1 + 2 * PASSES)
