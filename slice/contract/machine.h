/* The program's registers and addresses, as the tracer and slices both name them. */
#ifndef CONTRACT_MACHINE_H
#define CONTRACT_MACHINE_H

#include "tools/base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAGE_BYTES (4 * KIB)

/* An address in the program. Only a slice may dereference one. */
typedef uint64_t guest_addr;

/* The kernel carries out a call to one of this page's three entries, and returns from it. */
#define VSYSCALL_PAGE 0xffffffffff600000

struct range {
    guest_addr start, end; /* `end` is excluded */
};

static inline guest_addr page_floor(guest_addr address)
{
    return address & ~(PAGE_BYTES - 1);
}

static inline guest_addr page_ceiling(guest_addr address)
{
    return page_floor(address + PAGE_BYTES - 1);
}

static inline uint64_t range_bytes(struct range range)
{
    return range.end - range.start;
}

static inline bool range_contains(struct range range, guest_addr address)
{
    return address >= range.start && address < range.end;
}

static inline bool ranges_overlap(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

/* For bsearch by an address, among elements that each begin with a struct range. */
static inline int range_compare_address(const void *key, const void *element)
{
    guest_addr address = *(const guest_addr *)key;
    const struct range *range = element;
    return address < range->start ? -1 : address >= range->end;
}

/* In the order of their encoding. */
enum gpr {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    GPR_COUNT
};

enum {
    RED_ZONE_BYTES = 128, /* below rsp, and still the program's */
};

enum {
    FLAG_CF = 0x1,
    FLAG_PF = 0x4,
    FLAG_AF = 0x10,
    FLAG_ZF = 0x40,
    FLAG_SF = 0x80,
    FLAG_TF = 0x100,
    FLAG_DF = 0x400,
    FLAG_OF = 0x800,
    FLAG_RF = 0x10000,
    FLAG_AC = 0x40000,
    FLAG_ID = 0x200000,
    FLAGS_STATUS = FLAG_CF | FLAG_PF | FLAG_AF | FLAG_ZF | FLAG_SF | FLAG_OF,
    FLAGS_PROGRAM = FLAGS_STATUS | FLAG_DF | FLAG_AC | FLAG_ID, /* the rest are ptrace's */
};

struct registers {
    uint64_t gpr[GPR_COUNT];
    guest_addr pc;
    uint64_t flags;
    guest_addr fs_base, gs_base;
};

/* Of the words of struct registers, in order. */
static const char *const register_names[] = {
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",   "r8",      "r9",
    "r10", "r11", "r12", "r13", "r14", "r15", "rip", "flags", "fs_base", "gs_base",
};

/* The x87, SSE, AVX and AVX-512 registers, in XSAVE's standard form. */
struct vector_state {
    uint8_t bytes[2688];
};

#endif
