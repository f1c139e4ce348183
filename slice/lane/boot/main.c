/* superdbi-boot LANE_PROGRAM ARGS...: starts the lane's program with all its memory at LANE_START.
 *
 * The kernel cannot be told where to put a program. So this program loads a second copy of the
 * dynamic linker there, sees that further mappings follow it, and jumps to it as execve would.
 */
#include "slice/lane/boot/boot.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

void boot_require(bool succeeded, const char *action)
{
    if (succeeded)
        return;
    fprintf(stderr, "superdbi: a lane cannot %s: %s\n", action, strerror(errno));
    exit(EXIT_FAILURE);
}

void *boot_map(uint64_t address, uint64_t size, int protection, int fd, uint64_t offset)
{
    const int flags = MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);
    void *mapped = mmap((void *)address, size, protection, flags, fd, (off_t)offset);
    boot_require(mapped != MAP_FAILED, "map its program");
    return mapped;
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
    errno = EFBIG;
    boot_require(start + segment->p_memsz <= BOOT_STACK, "map the dynamic linker");
    boot_map(page_floor(start), page_ceiling(start + segment->p_memsz) - page_floor(start),
             protection, -1, 0);
    boot_map(page_floor(start), file_end - page_floor(start), protection, fd,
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
    boot_require(fd >= 0, "open the dynamic linker");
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
    char *bottom = boot_map(BOOT_STACK, BOOT_STACK_BYTES, PROT_READ | PROT_WRITE, -1, 0);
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
    boot_steer_mappings();
    /* rdx names a function to run at exit, and there is none. */
    __asm__ volatile("mov %0, %%rsp; jmp *%1"
                     :
                     : "r"(stack), "r"((uint64_t)linker + linker->e_entry), "d"(0)
                     : "memory");
    __builtin_unreachable();
}
