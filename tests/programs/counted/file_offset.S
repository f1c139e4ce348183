/* The only state that changes is a file's offset: all else repeats between reads. */
#include "counted.inc"

#define BYTES 300
#define SPINS 400000
_start:
    system __NR_memfd_create, "offset name"
    mov ebx, eax
    system __NR_ftruncate, rbx, BYTES
1:  mov ecx, SPINS
2:  dec ecx
    jnz 2b
    system __NR_read, rbx, "offset name", 1
    test eax, eax
    jnz 1b
    finish (1 + 2 * CALL_LENGTH + (BYTES + 1) * (3 + 2 * SPINS + CALL_LENGTH))

    .bss
name:
    .skip 8
