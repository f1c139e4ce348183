/* Functions that start in awkward ways. Each is called once, and the results are printed. */
#include <stdio.h>

#define FUNCTION(name, body)                                                                      \
    long name(long);                                                                              \
    __asm__(".intel_syntax noprefix\n.text\n.globl " #name "\n.type " #name ", @function\n" #name \
            ":\n" body "\n.size " #name ", . - " #name "\n"                                       \
            ".att_syntax")
#define PADDING __asm__(".text\n.fill 16, 1, 0xcc")

long datum = 40;
long (*pointer)(long);

/* clang-format off */
PADDING;
FUNCTION(twice,          "lea rax, [rdi + rdi]; ret");
PADDING;
FUNCTION(loads,          "mov rax, [rip + datum]; add rax, rdi; ret");
FUNCTION(compares,       "cmp qword ptr [rip + datum], 40; sete al; movzx eax, al; ret");
FUNCTION(branches,       "test edi, edi; jnz 1f; mov eax, 7; ret; 1: mov eax, 8; ret");
FUNCTION(counts_down,    "mov ecx, edi; jrcxz 1f; mov eax, 5; ret; 1: mov eax, 6; ret");
FUNCTION(calls_at_once,  "push rbx; call whence; lea rdx, [rip + calls_at_once]; sub rax, rdx; pop rbx; ret");
FUNCTION(whence,         "mov rax, [rsp]; ret");
FUNCTION(calls_pointer,  "push rbx; call [rip + pointer]; pop rbx; ret");
FUNCTION(tiny,           "mov eax, edi; ret");
PADDING;
FUNCTION(loops_to_start, "1: inc rdi; test dil, 15; jnz 1b; mov rax, rdi; ret");
FUNCTION(loops_in_head,  "xor eax, eax; 1: add rax, rdi; dec rdi; jnz 1b; ret");
FUNCTION(loops_and_calls, "push rbx; 1: call whence; dec edi; jnz 1b; pop rbx; mov eax, 3; ret");
FUNCTION(crowded,        "mov eax, edi; ret");
FUNCTION(neighbour,      "lea rax, [rdi + 1]; ret");
FUNCTION(shared,         "xor eax, eax; .Lshared: add rax, rdi; ret");
FUNCTION(sharer,         "mov eax, 9; jmp .Lshared");
FUNCTION(shared_afar,    "xor eax, eax; .Lafar: add rax, rdi; ret");
__asm__(".text\n.fill 400, 1, 0xcc");
FUNCTION(far_sharer,     "mov eax, 10; jmp .Lafar");

/* The tool puts a call at the label, where the flags and the red zone are in use. */
FUNCTION(midway,         "mov [rsp - 8], rdi; mov r11d, 5; movq xmm12, rdi; cmp rdi, 2;"
                         ".globl in_midway; in_midway: mov eax, 0; sete al; add rax, [rsp - 8];"
                         "movq rdx, xmm12; add rax, rdx; add rax, r11; ret");

/* As compilers do, it keeps values in registers that it knows `twice` to leave alone. */
FUNCTION(trusting,       "mov edx, 1; mov esi, 2; mov ecx, 3; mov r8d, 4; mov r11d, 5; movq xmm0, rcx;"
                         "movq xmm9, r8; call twice; add rax, rdx; add rax, rsi; add rax, rcx;"
                         "add rax, r8; add rax, r11; add rax, rdi; movq rdx, xmm0; add rax, rdx;"
                         "movq rdx, xmm9; add rax, rdx; ret");
/* clang-format on */

int main(void)
{
    static long (*const all[])(long) = {
        loads,  compares,       branches,      counts_down,     calls_at_once, calls_pointer,
        tiny,   loops_to_start, loops_in_head, loops_and_calls, crowded,       neighbour,
        shared, sharer,         shared_afar,   far_sharer,      midway,        trusting};
    pointer = twice;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        printf("%ld ", all[i](2));
    printf("%ld %ld\n", branches(0), counts_down(0));
    return 0;
}
