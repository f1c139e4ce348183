#include "slice/contract/probe_order.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Its value is three numbers and then the words, each after its length. A space ends a number. */
#define ORDER_VARIABLE "SUPERDBI_PROBES="

enum {
    /* The kernel's limits. */
    SCRIPT_LINE_BYTES = 256,
    SCRIPT_DEPTH = 5,
};

bool probe_order_write(const struct probe_order *order, const char *library,
                       char *variables[PROBE_VARIABLES])
{
    size_t size;
    FILE *text = open_memstream(&variables[1], &size);
    if (text == NULL)
        return false;
    fprintf(text, ORDER_VARIABLE "%d %d %d ", order->first_process, order->follows_execv,
            order->is_quiet);
    for (char **word = order->words; *word != NULL; word++)
        fprintf(text, "%zu %s", strlen(*word), *word);
    return fclose(text) == 0 && asprintf(&variables[0], "LD_AUDIT=%s", library) > 0;
}

static size_t read_number(char **text)
{
    size_t number = strtoul(*text, text, 10);
    *text += **text != '\0';
    return number;
}

bool probe_order_take(struct probe_order *order, char **environment,
                      char *variables[PROBE_VARIABLES])
{
    char **end = environment;
    while (*end != NULL)
        end++;
    if (end - environment < PROBE_VARIABLES ||
        strncmp(end[-1], ORDER_VARIABLE, strlen(ORDER_VARIABLE)) != 0)
        return false;
    memcpy(variables, end - PROBE_VARIABLES, PROBE_VARIABLES * sizeof *end);
    /* Some programs look for the auxiliary vector right after the environment. */
    end[-2] = NULL;
    end[-1] = (char *)AT_IGNORE;

    char *text = variables[1] + strlen(ORDER_VARIABLE);
    order->first_process = (int)read_number(&text);
    order->follows_execv = read_number(&text) != 0;
    order->is_quiet = read_number(&text) != 0;
    order->words = calloc(strlen(text) + 1, sizeof *order->words);
    for (char **word = order->words; word != NULL && *text != '\0'; word++) {
        size_t length = read_number(&text);
        *word = strndup(text, length);
        text += strnlen(text, length);
    }
    return order->words != NULL && order->words[0] != NULL;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool gains_privileges(int fd)
{
    struct stat status;
    struct statvfs system;
    if (fstat(fd, &status) != 0 || (fstatvfs(fd, &system) == 0 && (system.f_flag & ST_NOSUID)))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
           (getuid() != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static const char *inspect_elf(int fd, const char *own_linker)
{
    Elf64_Ehdr header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return "is no x86-64 program";
    if (gains_privileges(fd))
        return "gains privileges";
    Elf64_Phdr segment;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) !=
                sizeof segment ||
            segment.p_type != PT_INTERP)
            continue;
        char linker[PATH_MAX] = "";
        (void)!pread(fd, linker, sizeof linker - 1, (off_t)segment.p_offset);
        return is_same_file(linker, own_linker) ? NULL : "has a C library other than the system's";
    }
    return "is linked statically";
}

const char *probe_order_find_obstacle(const char *program, const char *own_linker)
{
    char line[SCRIPT_LINE_BYTES];
    for (size_t depth = 0; depth < SCRIPT_DEPTH; depth++) {
        int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return access(program, X_OK) == 0 ? "cannot be read" : NULL;
        memset(line, 0, sizeof line);
        bool is_script = read(fd, line, sizeof line - 1) > 2 && strncmp(line, "#!", 2) == 0;
        const char *obstacle = is_script ? NULL : inspect_elf(fd, own_linker);
        close(fd);
        if (!is_script)
            return obstacle;
        char *interpreter = line + 2 + strspn(line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        program = interpreter;
    }
    return NULL;
}

static int note_linker(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    *(const char **)path = object->dlpi_name;
    return object->dlpi_addr == getauxval(AT_BASE);
}

const char *probe_order_find_linker(void)
{
    const char *path = "";
    dl_iterate_phdr(note_linker, &path);
    return path;
}
