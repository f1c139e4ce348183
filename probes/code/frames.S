#include "probes/code/frames.h"

    .intel_syntax noprefix
    .text

/* The registers that a function may change, and the others but rsp and rbp. */
.macro each_scratch move, frame
    \move rax, 0, \frame
    \move rcx, 1, \frame
    \move rdx, 2, \frame
    \move rsi, 6, \frame
    \move rdi, 7, \frame
    .irp number, 8, 9, 10, 11
    \move r\number, \number, \frame
    .endr
.endm

.macro each_kept move, frame
    \move rbx, 3, \frame
    .irp number, 12, 13, 14, 15
    \move r\number, \number, \frame
    .endr
.endm

.macro put register, number, frame
    mov [\frame + 8 * \number], \register
.endm

.macro get register, number, frame
    mov \register, [\frame + 8 * \number]
.endm

/* These two take the components in eax, and clobber edx. */
.macro save_vectors frame
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movaps [\frame + FRAME_XMM + 16 * \number], xmm\number
    .endr
    test eax, eax
    jz 1f
    xor edx, edx
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    mov [\frame + FRAME_HEADER + 8 * \number], rdx
    .endr
    xsave64 [\frame + FRAME_VECTORS]
1:
.endm

/* xrstor skips registers that were not in use, to which C may have written since. */
.macro load_vectors frame
    test eax, eax
    jz 1f
    xor edx, edx
    xrstor64 [\frame + FRAME_VECTORS]
1:
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movaps xmm\number, [\frame + FRAME_XMM + 16 * \number]
    .endr
.endm

/* Above rbp: rbp, the flags, the way back, the stage, the red zone, and the function's return
 * address. An unwinder is told of that last one, since it knows nothing of generated code. */
#define SAVED_FLAGS 8
#define STAGE 24
#define PROGRAM_STACK 160

    .globl frame_enter
    .hidden frame_enter
    .type frame_enter, @function
frame_enter:
    .cfi_startproc
    .cfi_def_cfa_offset PROGRAM_STACK - 8
    pushfq
    .cfi_adjust_cfa_offset 8
    push rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbp, 0
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    push rax
    mov rax, [rbp + STAGE]
    cmp dword ptr [rax], 0
    pop rax
    je 3f
    sub rsp, FRAME_BYTES - SHORT_FRAME_BYTES
3:
    sub rsp, SHORT_FRAME_BYTES
    and rsp, -64
    each_scratch put, rsp
    each_kept put, rsp
    lea rax, [rbp + PROGRAM_STACK]
    put rax, 4, rsp
    mov rax, [rbp]
    put rax, 5, rsp
    mov rax, [rbp + SAVED_FLAGS]
    mov [rsp + FRAME_FLAGS], rax
    mov rdi, [rbp + STAGE]
    mov eax, [rdi]
    save_vectors rsp
    cld
    mov rsi, rsp
    call frame_run

    mov rdi, [rbp + STAGE]
    mov eax, [rdi]
    load_vectors rsp
    test eax, eax
    jz 2f
    push qword ptr [rsp + FRAME_FLAGS]
    popfq
2:
    get rax, 5, rsp
    mov [rbp], rax
    each_scratch get, rsp
    each_kept get, rsp
    leave
    .cfi_def_cfa rsp, PROGRAM_STACK
    .cfi_restore rbp
    lea rsp, [rsp + 8]
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
    .size frame_enter, . - frame_enter

    .globl frame_forward
    .hidden frame_forward
    .type frame_forward, @function
frame_forward:
    .cfi_startproc
    push rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbp, 0
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    push rbx
    .cfi_offset rbx, -24
    push rsi /* the target, at rbp - 16 */
    push rdx /* the components, at rbp - 24 */
    push rdx
    mov rbx, rdi
    mov eax, edx
    shl r8, 3
    jz 3f
    sub rsp, r8
2:
    movups xmm0, [rcx + r8 - 16]
    movaps [rsp + r8 - 16], xmm0
    sub r8, 16
    jnz 2b
3:
    load_vectors rbx
    each_scratch get, rbx
    call [rbp - 16]
    each_scratch put, rbx
    mov eax, [rbp - 24]
    save_vectors rbx
    mov rbx, [rbp - 8]
    leave
    .cfi_def_cfa rsp, 8
    .cfi_restore rbx
    .cfi_restore rbp
    ret
    .cfi_endproc
    .size frame_forward, . - frame_forward

    .section .note.GNU-stack, "", @progbits
