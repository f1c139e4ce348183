/* Reads memory that may not be mapped, with no system call. */
#ifndef X86_SAFE_COPY_H
#define X86_SAFE_COPY_H

#include "slice/contract/machine.h"

#include <signal.h>

/* Returns how many bytes a fault has left uncopied. */
size_t safe_copy(void *to, guest_addr from, size_t size);
size_t safe_copy_out(guest_addr to, const void *from, size_t size);

/* The handler of faults must call this first. Returns true if the fault only ends a safe_copy.
 * `original` is 0, or the instruction of which a copy has faulted. */
bool safe_copy_catch_fault(const siginfo_t *info, ucontext_t *interrupted, uint64_t original);

static inline bool is_readable(uint64_t address)
{
    return safe_copy(&(uint8_t){0}, address, 1) == 0;
}

#endif
