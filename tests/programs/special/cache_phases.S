/* Phases whose counts in cachesim can be worked out by hand. Each is a function with memory of its
 * own, and none uses the stack. System calls between them let slices end there. */
#include "../counted/counted.inc"

#define LINE 64

.macro array name, lines
    .bss
    .balign 16384
\name:
    .skip \lines * LINE
    .text
.endm

.macro begin name
    .type \name, @function
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

/* Runs the instruction `count` times, with rbx moving through the array by `step`. */
.macro sweep name, array, count, step, instruction:vararg
    system __NR_getpid
    lea rbx, [rip + \array]
    mov ecx, \count
    begin \name
1:  \instruction
    add rbx, \step
    dec ecx
    jnz 1b
    end \name
.endm

.macro prefetch_and_use hint
    array for_\hint, 16
    sweep ask_\hint, for_\hint, 16, LINE, prefetch\hint [rbx + 8]
    sweep use_\hint, for_\hint, 16, LINE, add al, [rbx]
.endm

    .balign 4096
_start:
    array written, 32
    array large, 16384
    sweep write, written, 32, LINE, mov [rbx], al
    sweep displace, large, 16384, LINE, add al, [rbx]

    prefetch_and_use t0
    prefetch_and_use w
    prefetch_and_use t1
    prefetch_and_use t2
    prefetch_and_use nta

    array streamed, 100
    sweep stream, streamed, 400, 16, movntdq [rbx], xmm0
    sweep use_streamed, streamed, 100, LINE, add al, [rbx]

    array strided, 4000
    sweep stride, strided, 1000, 200, add al, [rbx]

    array cycled, 2560
    sweep first_cycle, cycled, 2560, LINE, add al, [rbx]
    sweep second_cycle, cycled, 2560, LINE, add al, [rbx]

/* One line stays in D1 while 16,383 pass. It shares no set of a large cache with this code. */
    array passing, 16416
    lea rsi, [rip + passing + 32 * LINE]
    lea rbx, [rsi + LINE]
    mov ecx, 16383
    begin hot
1:  add al, [rsi]
    end hot
    add al, [rbx]
    add rbx, LINE
    dec ecx
    jnz 1b
    system __NR_exit_group
