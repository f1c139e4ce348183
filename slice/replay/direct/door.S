/* The switch between the program's threads and the lane; see slice/contract/direct.h. */
#include "slice/contract/direct.h"
#include "slice/jit/cache/context.h"

    .intel_syntax noprefix

    .text
    .globl door_hand_over, door_enter
    .hidden door_hand_over, door_enter
    .type door_hand_over, @function
door_hand_over:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov [rip + door_stack_pointer], rsp
    mov eax, [rip + door_vector_mask]
    xor edx, edx
    xrstor64 [rip + door_vectors]
1:  mov eax, SYSCALL_HAND_OVER
    syscall
    jmp 1b

door_enter:
    mov rsp, [rip + door_stack_pointer]
    mov eax, [rip + door_vector_mask]
    xor edx, edx
    xsave64 [rip + door_vectors]
    test byte ptr [rip + door_vectors + XSTATE_IN_USE], XSTATE_X87
    jz 1f
    fninit
1:  ldmxcsr [rip + default_mxcsr]
    test eax, XSTATE_AVX
    jz 2f
    vzeroupper
2:  .irp register, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret
    .size door_hand_over, . - door_hand_over

    .section .rodata
    .balign 4
default_mxcsr:
    .long DEFAULT_MXCSR

    .section .note.GNU-stack, "", @progbits
