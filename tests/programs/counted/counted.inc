/* Each program here works out how many instructions it runs, and writes that number to stdout. */
#include <asm/unistd.h>

    .intel_syntax noprefix
    .section .note.GNU-stack, "", @progbits
    .text
    .globl _start

#define CALL_LENGTH 6

/* CALL_LENGTH instructions. Clobbers rax, rcx, rdx, rsi, rdi, r10 and r11. */
.macro system number, a=0, b=0, c=0, d=0
    mov rdi, \a
    mov rsi, \b
    mov rdx, \c
    mov r10, \d
    mov eax, \number
    syscall
.endm

/* Writes rax plus `later`, which is how many instructions follow these. */
.macro announce later
    add rax, 2 + CALL_LENGTH + \later
    push rax
    system __NR_write, 1, rsp, 8
.endm

/* `count` instructions came before, and as many more as rax says. */
.macro finish_with_rax count
    mov rcx, \count + 2
    add rax, rcx
    announce CALL_LENGTH
    system __NR_exit_group
.endm

.macro finish count
    xor eax, eax
    finish_with_rax (\count + 1)
.endm

/* CALL_LENGTH instructions. The handler returns through two more. */
#define RESTORER_LENGTH 2
.macro on_signal signal, handler
    .pushsection .data
.Laction\@:
    .quad \handler, 0x14000004, .Lrestorer\@, 0 /* SA_RESTART, SA_RESTORER, SA_SIGINFO */
    .popsection
    .pushsection .text, 1
.Lrestorer\@:
    mov eax, __NR_rt_sigreturn
    syscall
    .popsection
    system __NR_rt_sigaction, \signal, "offset .Laction\@", 0, 8
.endm

/* Where a handler's third argument holds the interrupted rip. */
#define CONTEXT_RIP 168
