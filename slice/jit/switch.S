/* The switch between the engine and translated code. It never touches the program's stack. */
#include "slice/jit/context.h"

#include <asm/prctl.h>
#include <asm/unistd.h>

    .intel_syntax noprefix
    .text

/* Sets the base of fs or gs to rsi. rbx holds the context. Clobbers rax, rcx, rdi, r11, flags. */
.macro set_base segment, request
    cmp dword ptr [rbx + CONTEXT_HAS_FSGSBASE], 0
    je 1f
    wr\segment\()base rsi
    jmp 2f
1:  mov eax, __NR_arch_prctl
    mov edi, \request
    syscall
2:
.endm

.macro each_register operation
    \operation rcx, 1
    \operation rdx, 2
    \operation rbx, 3
    \operation rsp, 4
    \operation rbp, 5
    \operation rsi, 6
    \operation rdi, 7
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    \operation r\number, \number
    .endr
.endm

.macro load register, number
    mov \register, [rax + CONTEXT_GPR(\number)]
.endm

.macro store register, number
    mov [rax + CONTEXT_GPR(\number)], \register
.endm

    .globl jit_enter
    .type jit_enter, @function
jit_enter:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov rbx, rdi
    mov [rbx + CONTEXT_ENGINE_STACK], rsp
    mov rsi, [rbx + CONTEXT_GS_BASE]
    set_base gs, ARCH_SET_GS
    mov rsi, [rbx + CONTEXT_FS_BASE]
    set_base fs, ARCH_SET_FS
    mov eax, [rbx + CONTEXT_VECTOR_MASK]
    xor edx, edx
    xrstor64 [rbx + CONTEXT_VECTORS]
    mov rax, rbx
    push [rax + CONTEXT_FLAGS]
    popfq
    each_register load
    jmp [rax + CONTEXT_RESUME_STUB]
    .size jit_enter, . - jit_enter

    .globl jit_leave
    .type jit_leave, @function
jit_leave:
    each_register store
    mov rbx, rax
    mov rsp, [rbx + CONTEXT_ENGINE_STACK]
    pushfq
    pop qword ptr [rbx + CONTEXT_FLAGS]
    push 0                      /* C needs the direction and alignment flags clear */
    popfq
    mov eax, [rbx + CONTEXT_VECTOR_MASK]
    xor edx, edx
    xsave64 [rbx + CONTEXT_VECTORS]
    fninit
    ldmxcsr [rip + default_mxcsr]
    test eax, XSTATE_AVX
    jz 3f
    vzeroupper
3:  cmp dword ptr [rbx + CONTEXT_HAS_FSGSBASE], 0
    je 4f                       /* then only a system call can have changed the bases */
    rdfsbase rax
    mov [rbx + CONTEXT_FS_BASE], rax
    rdgsbase rax
    mov [rbx + CONTEXT_GS_BASE], rax
4:  mov rsi, [rbx + CONTEXT_ENGINE_FS_BASE]
    set_base fs, ARCH_SET_FS
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret
    .size jit_leave, . - jit_leave

    .globl jit_copy_safely, jit_copy_instruction, jit_copy_end
    .hidden jit_copy_instruction, jit_copy_end
    .type jit_copy_safely, @function
jit_copy_safely:
    .cfi_startproc
    mov rcx, rdx
jit_copy_instruction:
    rep movsb
jit_copy_end:
    mov rax, rcx
    ret
    .cfi_endproc
    .size jit_copy_safely, . - jit_copy_safely

    .section .rodata
    .balign 4
default_mxcsr:
    .long DEFAULT_MXCSR

    .section .note.GNU-stack, "", @progbits
