/* Each kind of branch that Cachegrind knows, in a function of its own and with outcomes that are
 * hard to predict. All run within `outer`. */
#include "../cached/cached.inc"

.macro function name
    .type \name, @function
\name:
.endm

.macro done name
    ret
    .size \name, . - \name
.endm

function conditions
    pick rax, 256
    .irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
    add al, 77
    j\condition 1f
    inc r14
1:
    .endr
done conditions

function to_the_next
    pick rcx, 4
    .irp branch, je, jne, "{disp32} jb", "{disp32} jae", jrcxz, loop
    cmp ecx, 2
    \branch 1f
1:
    .endr
done to_the_next

/* One counter sees the last two passes of the first loop, and so never settles. */
function loops
    pick rcx, 1
    add ecx, 9
1:  loop 1b
    pick rcx, 16
    jrcxz 3f
2:  pick rax, 8
    loopne 2b
3:
done loops

function strings
    pick rcx, 32
    mov rdi, rbx
    pick rax, 2
    rep stosb
    pick rcx, 32
    pick rsi, 16
    add rsi, rbx
    mov rdi, rbx
    repe cmpsb
    pick rcx, 32
    repne scasb
    pick rcx, 4
    rep movsq
done strings

function atomics
    lock add [rbx + 512], r15d
    xchg [rbx + 520], r14
    lock xadd [rbx + 528], r14
    lock bts dword ptr [rbx + 536], 3
    lock neg byte ptr [rbx + 540]
    lock cmpxchg [rbx + 544], r14
    lock cmpxchg16b [rbx + 560]
    add [rbx + 576], r14
    xchg rax, rdx
    mov rdx, [rbx + 520]
done atomics

function indirect
    pick rax, 4
    call [callees + 8 * rax]
    pick rax, 2
    lea rax, [1f + rax]
    jmp rax
1:  nop
    pick rax, 2
    test eax, eax
    jz atomics
done indirect

function outer
    mov r13d, 60000
1:  call conditions
    call to_the_next
    call loops
    call strings
    call indirect
    dec r13d
    jnz 1b
done outer

    .data /* without which Valgrind reads no symbols */
callees:
    .quad conditions, loops, strings, atomics
    .text

begin
    call outer
    xor r14d, r14d
end
