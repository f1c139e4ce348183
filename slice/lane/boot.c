/* superdbi-boot LANE_PROGRAM ARGS...: starts the lane's program with all its memory at LANE_START.
 *
 * The kernel cannot be told where to put a program. So this program loads a second copy of the
 * dynamic linker there, and jumps to it as execve would. A seccomp filter then catches each mmap
 * from that range which leaves the place to the kernel, and a handler here chooses it.
 */
#include "slice/lane/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define BOOT_STACK (LANE_IMAGE + HUGE_PAGE_BYTES) /* behind the dynamic linker */
#define BOOT_STACK_BYTES (10 * MIB)

_Static_assert(LANE_IMAGE >> 32 == (LANE_END - 1) >> 32, "the filter tests the high half");

static void require(bool succeeded, const char *action)
{
    if (succeeded)
        return;
    fprintf(stderr, "superdbi: a lane cannot %s: %s\n", action, strerror(errno));
    exit(EXIT_FAILURE);
}

static void *map_at(uint64_t address, uint64_t size, int protection, int fd, uint64_t offset)
{
    const int flags = MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);
    void *mapped = mmap((void *)address, size, protection, flags, fd, (off_t)offset);
    require(mapped != MAP_FAILED, "map its program");
    return mapped;
}

/* The thread pointer is the lane's here, so nothing of this program's C library may be called. */
static void place_mapping(int signal, siginfo_t *info, void *context)
{
    static _Atomic uint64_t next = BOOT_STACK + BOOT_STACK_BYTES;
    (void)signal;
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uint64_t size = page_ceiling((uint64_t)registers[REG_RSI]);
    uint64_t place = next;
    do {
        registers[REG_RAX] = -ENOMEM;
        if (size > LANE_END - place)
            return;
    } while (!atomic_compare_exchange_weak(&next, &place, place + size));
    register greg_t flags __asm__("r10") = registers[REG_R10] | MAP_FIXED;
    register greg_t fd __asm__("r8") = registers[REG_R8];
    register greg_t offset __asm__("r9") = registers[REG_R9];
    __asm__ volatile("syscall"
                     : "=a"(registers[REG_RAX])
                     : "a"(SYS_mmap), "D"(place), "S"(size), "d"(registers[REG_RDX]), "r"(flags),
                       "r"(fd), "r"(offset)
                     : "rcx", "r11", "memory");
}

/* Programs that the tool starts inherit the filter, but have no code in the lane's range. */
static void catch_mappings(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, instruction_pointer) + sizeof(uint32_t)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, LANE_IMAGE >> 32, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_FIXED | MAP_FIXED_NOREPLACE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sigaction action = {.sa_sigaction = place_mapping, .sa_flags = SA_SIGINFO};
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGSYS);
    require(sigaction(SIGSYS, &action, NULL) == 0 && sigprocmask(SIG_UNBLOCK, &trap, NULL) == 0 &&
                prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                      &(struct sock_fprog){COUNT_OF(code), code}) == 0,
            "install its seccomp filter");
}

static int note_linker_path(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    *(const char **)path = object->dlpi_name;
    return object->dlpi_addr == getauxval(AT_BASE);
}

static void load_segment(uint64_t base, const Elf64_Phdr *segment, int fd)
{
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t start = base + segment->p_vaddr;
    uint64_t file_end = start + segment->p_filesz;
    map_at(page_floor(start), page_ceiling(start + segment->p_memsz) - page_floor(start),
           protection, -1, 0);
    map_at(page_floor(start), file_end - page_floor(start), protection, fd,
           page_floor(segment->p_offset));
    if (segment->p_memsz > segment->p_filesz)
        memset((void *)file_end, 0, page_ceiling(file_end) - file_end);
}

/* Maps a second copy of the dynamic linker, by the headers of the copy that is running. */
static const Elf64_Ehdr *load_linker(const char *path)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_BASE);
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    require(fd >= 0, "open the dynamic linker");
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD)
            load_segment(LANE_IMAGE, &segments[i], fd);
    }
    close(fd);
    return (const Elf64_Ehdr *)LANE_IMAGE;
}

struct stack {
    char *strings;   /* grows down */
    uint64_t *words; /* grows up */
};

static void push_word(struct stack *stack, uint64_t word)
{
    *stack->words++ = word;
}

static void push_bytes(struct stack *stack, const void *bytes, size_t size)
{
    stack->strings -= size;
    push_word(stack, (uint64_t)memcpy(stack->strings, bytes, size));
}

static void push_string(struct stack *stack, const char *string)
{
    push_bytes(stack, string, strlen(string) + 1);
}

/* The vDSO is left out: in a slice, its address would belong to the program. */
static void push_auxiliary_vector(struct stack *stack, const Elf64_Ehdr *linker)
{
    const uint64_t changed[][2] = {
        {AT_PHDR, (uint64_t)linker + linker->e_phoff},
        {AT_PHNUM, linker->e_phnum},
        {AT_ENTRY, (uint64_t)linker + linker->e_entry},
    };
    const uint64_t kept[] = {AT_PHENT, AT_PAGESZ, AT_CLKTCK, AT_HWCAP2, AT_MINSIGSTKSZ,
                             AT_UID,   AT_EUID,   AT_GID,    AT_EGID,   AT_SECURE};
    for (size_t i = 0; i < COUNT_OF(changed); i++) {
        push_word(stack, changed[i][0]);
        push_word(stack, changed[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        errno = 0;
        uint64_t value = getauxval(kept[i]);
        if (errno == 0) {
            push_word(stack, kept[i]);
            push_word(stack, value);
        }
    }
    push_word(stack, AT_RANDOM);
    push_bytes(stack, (const void *)getauxval(AT_RANDOM), 16);
    push_word(stack, AT_NULL);
    push_word(stack, 0);
}

static void *build_stack(const char *linker_path, const Elf64_Ehdr *linker, int argc, char **argv)
{
    char *bottom = map_at(BOOT_STACK, BOOT_STACK_BYTES, PROT_READ | PROT_WRITE, -1, 0);
    struct stack stack = {bottom + BOOT_STACK_BYTES, (uint64_t *)bottom};

    push_word(&stack, (uint64_t)argc);
    push_string(&stack, linker_path);
    for (int i = 1; i < argc; i++)
        push_string(&stack, argv[i]);
    push_word(&stack, 0);
    for (char **variable = environ; *variable != NULL; variable++)
        push_string(&stack, *variable);
    push_word(&stack, 0);
    push_auxiliary_vector(&stack, linker);

    size_t size = (size_t)((char *)stack.words - bottom);
    void *top = (void *)(((uint64_t)stack.strings - size) & ~(uint64_t)15);
    return memmove(top, bottom, size);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("superdbi-boot is started by superdbi\n", stderr);
        return EXIT_FAILURE;
    }
    /* LD_PRELOAD is meant for the program, and might put another allocator in the lane. */
    unsetenv("LD_PRELOAD");
    const char *linker_path = NULL;
    dl_iterate_phdr(note_linker_path, &linker_path);

    const Elf64_Ehdr *linker = load_linker(linker_path);
    void *stack = build_stack(linker_path, linker, argc, argv);
    catch_mappings();
    /* rdx names a function to run at exit, and there is none. */
    __asm__ volatile("mov %0, %%rsp; jmp *%1"
                     :
                     : "r"(stack), "r"((uint64_t)linker + linker->e_entry), "d"(0)
                     : "memory");
    __builtin_unreachable();
}
