/* The only state that changes is in turn each kind of register that AVX-512 adds. */
#include "counted.inc"

#define PASSES 30000000

.macro count_in register
1:  vpaddq \register, \register, zmm2
    vpcmpq k1, \register, zmm3, 1
    kortestw k1, k1
    jnz 1b
.endm

_start:
    mov eax, 7
    xor ecx, ecx
    cpuid
    bt ebx, 30
    jnc skip
    vmovups zmm2, [rip + step]
    vmovups zmm3, [rip + limit]
    count_in zmm9
    count_in zmm27
    mov eax, PASSES
    kmovq k5, rax
    kxnorq k6, k6, k6
1:  kaddq k5, k5, k6
    kortestq k5, k5
    jnz 1b
    finish (10 + 11 * PASSES)
skip:
    system __NR_exit_group, 77

    .data
step:
    .quad 0, 0, 0, 0, 0, 0, 1, 0
limit:
    .quad 0, 0, 0, 0, 0, 0, PASSES, 0
