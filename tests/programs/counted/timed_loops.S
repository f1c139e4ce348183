/* Loops that read the time stamp counter every few instructions, which the tracer may carry out.
 * Their operands come from the counter, and both ways of each branch are equally long. */
#include "counted.inc"

#define PASSES 100
#define LOOP_LENGTH (1 + 14 * PASSES)
    .set loops, 0

.macro timed condition, operation:vararg
    mov ebp, PASSES
1:  rdtsc
    shl rdx, 32
    or rdx, rax
    add rbx, rdx
    lea rbx, [rbx + 8 * rbx + 7]
    mov r9, rbx
    \operation
    j\condition 2f
    lea r10d, [r10 + 1]
    jmp 3f
2:  nop
    lfence
3:  rdtscp
    mov [rsp + 8 * rbp - 64], r9
    dec ebp
    jnz 1b
    .set loops, loops + 1
.endm

.macro with_each_condition operation:vararg
    .irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
    timed \condition, \operation
    .endr
.endm

_start:
    sub rsp, 4096
    with_each_condition add r9, rdx
    with_each_condition sub r9d, eax
    with_each_condition cmp r9, -3
    with_each_condition and r9d, -0x7ffffffd
    with_each_condition test r9, 1
    with_each_condition xor r9d, r10d
    with_each_condition inc r9d
    with_each_condition dec r9
    with_each_condition shr r9d, 7
    with_each_condition add r9w, ax
    with_each_condition mov qword ptr [rsp - 16], -5
    with_each_condition mov r9d, [rsp]
    finish (1 + loops * LOOP_LENGTH)
