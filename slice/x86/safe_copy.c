#include "slice/x86/safe_copy.h"

extern __attribute__((visibility("hidden"))) const uint8_t copy_instruction[], copy_end[];

__attribute__((noinline)) size_t safe_copy(void *to, guest_addr from, size_t size)
{
    __asm__ volatile("copy_instruction: rep movsb; copy_end:"
                     : "+D"(to), "+S"(from), "+c"(size)
                     :
                     : "memory");
    return size;
}

static volatile bool is_writing;

size_t safe_copy_out(guest_addr to, const void *from, size_t size)
{
    is_writing = true;
    size_t left = safe_copy((void *)to, (guest_addr)from, size);
    is_writing = false;
    return left;
}

/* A fault on the caller's own side is a crash of the caller, such as a tool with a bad buffer. */
bool safe_copy_catch_fault(const siginfo_t *info, ucontext_t *interrupted, uint64_t original)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    uint64_t pc = original != 0 ? original : (uint64_t)registers[REG_RIP];
    if (pc != (uint64_t)copy_instruction ||
        page_floor((guest_addr)info->si_addr) ==
            page_floor((guest_addr)registers[is_writing ? REG_RSI : REG_RDI]))
        return false;
    registers[REG_RIP] += (greg_t)copy_end - (greg_t)copy_instruction;
    return true;
}
