/* Four threads contend for a spin lock under a timer, and rewrite the code that they all call. Each
 * tallies its own spins, and the handler its own instructions. */
#include "counted.inc"

#define THREADS 4
#define ROUNDS 30
#define WORK 0x50000 /* plus the round's number, which is written into the code */
#define FLAGS 0x310f00 /* VM, FS, FILES, SIGHAND, THREAD, PARENT_SETTID, CHILD_CLEARTID */

#define START_LENGTH (1 + CALL_LENGTH + 2)
#define ROUND_LENGTH (1 + 2 + 2 + (1 + 2 * WORK + 1) + 1 + 2)
#define WORKER_LENGTH (2 + 2 + ROUNDS * (ROUND_LENGTH + ROUNDS + 1) + 1 + CALL_LENGTH)

_start:
    on_signal 14, handler
    .irp number, 0, 1, 2, 3
    mov ebx, offset tids + 4 * \number
    system __NR_clone, FLAGS, "offset stacks + 65536 * (\number + 1)", rbx, rbx
    test eax, eax
    jz worker
    .endr
    system __NR_setitimer, 0, "offset period"
    system __NR_rt_sigprocmask, 0, "offset everything", 0, 8 /* or its waits would be restarted */
    xor r12d, r12d
    .irp number, 0, 1, 2, 3
1:  mov ebx, [rip + tids + 4 * \number]
    test ebx, ebx
    jz 2f
    system __NR_futex, "offset tids + 4 * \number", 0, rbx, 0
    add r12, 3 + CALL_LENGTH + 2
    jmp 1b
2:
    .endr
    mov rax, [rip + tally]
    add rax, r12
    finish_with_rax (3 * CALL_LENGTH + THREADS * (START_LENGTH + 3 + WORKER_LENGTH) + 3)

worker:
    xor r12d, r12d
    mov r13d, ROUNDS
1:  jmp 3f
2:  pause
    add r12, 4
3:  lock bts dword ptr [rip + lock_word], 0
    jc 2b
    mov [rip + payload + 1], r13b
    call payload
    mov dword ptr [rip + lock_word], 0
    dec r13d
    jnz 1b
    lock add [rip + tally], r12
    system __NR_exit

handler:
    lock add qword ptr [rip + tally], 2 + RESTORER_LENGTH
    ret

    .section .rewritten, "awx"
payload:
    mov ecx, WORK
1:  dec ecx
    jnz 1b
    ret

    .data
period:
    .quad 0, 1000, 0, 1000
everything:
    .quad -1
tally:
    .quad 0
lock_word:
    .long 0
tids:
    .fill THREADS, 4
    .bss
stacks:
    .skip THREADS * 65536
