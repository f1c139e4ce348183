/* void rig_enter(vectors, registers, mask): runs from registers->pc until the bad byte that ends
 * the code, or another fault. rig.c's signal handler then saves the state and jumps out. */
    .intel_syntax noprefix
    .text
    .globl rig_enter
rig_enter:
    mov eax, edx
    xor edx, edx
    xrstor64 [rdi]
    mov rax, ss                 /* iretq sets the stack, the flags and the pc at once */
    push rax
    push [rsi + 8 * 4]
    push [rsi + 8 * 17]
    mov rax, cs
    push rax
    push [rsi + 8 * 16]
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    mov r\number, [rsi + 8 * \number]
    .endr
    mov rax, [rsi]
    mov rcx, [rsi + 8]
    mov rdx, [rsi + 8 * 2]
    mov rbx, [rsi + 8 * 3]
    mov rbp, [rsi + 8 * 5]
    mov rdi, [rsi + 8 * 7]
    mov rsi, [rsi + 8 * 6]
    iretq

    .section .note.GNU-stack, "", @progbits
