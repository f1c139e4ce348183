/* Functions that are entered and left in all the ways that there are. Each takes one number. */
.intel_syntax noprefix

.macro FUNCTION name
    .globl \name
    .type \name, @function
\name:
.endm

.macro END name
    .size \name, . - \name
.endm

/* Time for boundaries to fall into. */
.macro DAWDLE
    mov ecx, 3000
1:  dec ecx
    jnz 1b
.endm

.text

FUNCTION h_callee
    DAWDLE
    lea rax, [rdi + 1]
    ret
END h_callee

FUNCTION h_direct
    add rdi, 1
    jmp h_callee
END h_direct

FUNCTION h_conditional
    test dil, 1
    jnz h_callee
    mov eax, 7
    ret
END h_conditional

FUNCTION h_indirect
    lea rax, [rip + unhooked]
    jmp rax
END h_indirect

FUNCTION unhooked
    DAWDLE
    lea rax, [rdi + 5]
    ret
END unhooked

FUNCTION h_through_plt
    jmp in_library@PLT
END h_through_plt

FUNCTION h_chain
    DAWDLE
    jmp h_direct
END h_chain

/* These two call each other, so many times. */
FUNCTION h_ping
    sub rdi, 1
    jb h_callee
    jmp pong
END h_ping

FUNCTION pong
    DAWDLE
    jmp h_ping
END pong

/* Calls itself, and at the bottom makes a tail call. */
FUNCTION h_recursive
    test rdi, rdi
    jz h_callee
    push rbx
    dec rdi
    call h_recursive
    pop rbx
    inc rax
    ret
END h_recursive

FUNCTION h_split
    push rbx
    test dil, 1
    jnz h_split.cold
.Lrejoin:
    pop rbx
    mov eax, 2
    ret
END h_split

.type h_split.cold, @function
h_split.cold:
    DAWDLE
    test dil, 2
    jnz .Lrejoin
    pop rbx
    mov eax, 3
    ret
END h_split.cold

FUNCTION h_falls
    add rdi, 10
END h_falls

FUNCTION h_fallen_into
    DAWDLE
    mov rax, rdi
    ret
END h_fallen_into

/* Its one block is its first, so a boundary can only lie at its entry. */
FUNCTION h_loops
    dec rdi
    jnz h_loops
    mov eax, 4
    ret
END h_loops

FUNCTION borrows_end
    jmp .Lshared_end
END borrows_end

FUNCTION h_lends_end
    inc rdi
.Lshared_end:
    DAWDLE
    mov rax, rdi
    ret
END h_lends_end

FUNCTION h_only_returns
    ret
END h_only_returns

FUNCTION h_to_only_return
    mov eax, 9
    jmp h_only_returns
END h_to_only_return

FUNCTION h_may_be_abandoned
    jmp leave_if_odd
END h_may_be_abandoned

FUNCTION h_handler
    jmp leave_handler_at_times
END h_handler

/* Its first instruction faults until a handler has made the page readable. */
FUNCTION h_faults
    mov rax, [rdi]
    ret
END h_faults

FUNCTION h_forks
    jmp fork@PLT
END h_forks

.section .note.GNU-stack, "", @progbits
