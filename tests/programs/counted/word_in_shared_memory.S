/* The only state that changes is one word of a shared mapping. */
#include "counted.inc"

#define PASSES 50000000
_start:
    mov r8, -1
    xor r9d, r9d
    system __NR_mmap, 0, 65536, 3, 0x21
1:  inc qword ptr [rax + 40000]
    cmp qword ptr [rax + 40000], PASSES
    jne 1b
    finish (2 + CALL_LENGTH + 3 * PASSES)
