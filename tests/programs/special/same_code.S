/* 40 rounds of 100,000 instructions, which all run the same blocks. Rounds 3, 13 and so on clear
 * the arena with a `rep`, where the others clear a byte. Rounds 7, 17 and so on read all over the
 * arena, where the others stay in a page. */
#include "../cached/cached.inc"

begin
    xor r13d, r13d
1:  mov eax, r13d
    xor edx, edx
    mov ecx, 10
    div ecx
    mov ecx, 1
    mov r8d, 4095
    mov eax, ARENA_BYTES / 8
    cmp edx, 3
    cmove ecx, eax
    mov eax, ARENA_BYTES - 1
    cmp edx, 7
    cmove r8d, eax
    mov rdi, rbx
    rep stosq
    mov r12d, 11109
    nop
2:  pick rax, ARENA_BYTES
    and eax, r8d
    add r14b, [rbx + rax]
    dec r12d
    jnz 2b
    inc r13d
    cmp r13d, 40
    jne 1b
end
