/* String instructions, element by element and in both directions. */
#include "cached.inc"

begin
    mov r13d, 3000
1:  pick rsi, ARENA_BYTES / 2
    pick rdi, ARENA_BYTES / 2
    lea rsi, [rbx + rsi + 8192]
    lea rdi, [rbx + rdi + 8192]
    pick rcx, 256
    rep movsq
    pick rcx, 256
    mov eax, r15d
    std
    rep stosd
    cld
    pick rcx, 256
    repe cmpsb
    setne al
    add r14, rax
    pick rcx, 256
    repne scasb
    setne al
    add r14, rax
    dec r13d
    jnz 1b
end
