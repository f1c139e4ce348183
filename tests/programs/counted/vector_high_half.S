/* The only state that changes is the upper half of an AVX register. */
#include "counted.inc"

#define PASSES 60000000
_start:
    mov eax, 1
    cpuid
    bt ecx, 28
    jnc skip
    vmovups ymm2, [rip + step]
    vmovups ymm3, [rip + limit]
1:  vaddpd ymm11, ymm11, ymm2
    vcmppd ymm4, ymm11, ymm3, 1
    vtestpd ymm4, ymm4
    jnz 1b
    finish (6 + 4 * PASSES)
skip:
    system __NR_exit_group, 77

    .data
step:
    .double 0, 0, 0, 1
limit:
    .double 0, 0, 0, PASSES
