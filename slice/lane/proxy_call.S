/* int64_t proxy_call_with(const struct registers *): see proxy_calls.c. */
#include "slice/jit/cache/context.h"

#include <asm/unistd.h>

    .intel_syntax noprefix

    .text
    .globl proxy_call_with
    .hidden proxy_call_with
    .type proxy_call_with, @function
proxy_call_with:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov [rip + own_stack], rsp
    mov rax, rdi
    mov rcx, [rax + CONTEXT_PC]
    mov [rip + childs_pc], rcx
    mov rdx, [rax + CONTEXT_GPR(2)]
    mov rbx, [rax + CONTEXT_GPR(3)]
    mov rsp, [rax + CONTEXT_GPR(4)]
    mov rbp, [rax + CONTEXT_GPR(5)]
    mov rsi, [rax + CONTEXT_GPR(6)]
    mov rdi, [rax + CONTEXT_GPR(7)]
    .irp number, 8, 9, 10, 12, 13, 14, 15
    mov r\number, [rax + CONTEXT_GPR(\number)]
    .endr
    mov rax, [rax + CONTEXT_GPR(0)]
    .irp number, __NR_clone, __NR_clone3, __NR_vfork, __NR_fork
    cmp eax, \number
    je 1f
    .endr
    syscall
    jmp 2f
1:  syscall
    test rax, rax
    jnz 2f
    jmp [rip + childs_pc]
2:  mov rsp, [rip + own_stack]
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret
    .size proxy_call_with, . - proxy_call_with

    .bss
    .balign 8
own_stack:
    .quad 0
childs_pc:
    .quad 0

    .section .note.GNU-stack, "", @progbits
