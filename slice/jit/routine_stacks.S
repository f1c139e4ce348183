/* What changing routines need in assembly; see routine_runs.h. */
    .intel_syntax noprefix
    .text

    .globl run_switch_stack
    .type run_switch_stack, @function
run_switch_stack:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov [rdi], rsp
    mov rsp, rsi
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret
    .size run_switch_stack, . - run_switch_stack

/* Builds a struct spilled_call, which ends in the return address and the caller's stack words. */
    .globl run_enter_original
    .type run_enter_original, @function
run_enter_original:
    .cfi_startproc
    sub rsp, 120
    .cfi_adjust_cfa_offset 120
    mov [rsp], r11
    place = 8
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    mov [rsp + place], \register
    place = place + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movq [rsp + 56 + 8 * \number], xmm\number
    .endr
    mov rdi, rsp
    call run_call_original
    add rsp, 120
    .cfi_adjust_cfa_offset -120
    ret
    .cfi_endproc
    .size run_enter_original, . - run_enter_original

    .section .note.GNU-stack, "", @progbits
