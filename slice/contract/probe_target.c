#include "slice/contract/probe_target.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    /* The kernel's limits. */
    SCRIPT_LINE_BYTES = 256,
    SCRIPT_DEPTH = 5,
};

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

static bool read_header(int fd, Elf64_Ehdr *header)
{
    return pread(fd, header, sizeof *header, 0) == sizeof *header &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

static bool find_segment(int fd, const Elf64_Ehdr *header, uint32_t type, Elf64_Phdr *segment)
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        off_t offset = (off_t)(header->e_phoff + i * sizeof *segment);
        if (pread(fd, segment, sizeof *segment, offset) == sizeof *segment &&
            segment->p_type == type)
            return true;
    }
    return false;
}

static const char *find_obstacle(int fd, const Elf64_Ehdr *header, const char *own_linker)
{
    if (header->e_machine != EM_X86_64 || header->e_ident[EI_CLASS] != ELFCLASS64)
        return "is no x86-64 program";
    if (gains_privileges(fd))
        return "gains privileges";
    Elf64_Phdr segment;
    if (!find_segment(fd, header, PT_INTERP, &segment))
        return "is linked statically";
    char linker[PATH_MAX] = "";
    (void)!pread(fd, linker, sizeof linker - 1, (off_t)segment.p_offset);
    return is_same_file(linker, own_linker) ? NULL : "has a C library other than the system's";
}

/* A line of the list is "\tNAME => PATH (ADDRESS)" or "\tPATH (ADDRESS)". */
static size_t measure_library(char *line)
{
    char *arrow = strstr(line, " => "), *bracket = strrchr(line, '(');
    if (bracket == NULL || bracket == line)
        return 0;
    bracket[-1] = '\0';
    int fd =
        open(arrow != NULL ? arrow + strlen(" => ") : line + 1, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    bool has_any = read_header(fd, &header) && find_segment(fd, &header, PT_TLS, &segment);
    close(fd);
    return has_any ? segment.p_memsz + segment.p_align : 0;
}

/* Returns its pid, or 0. It runs none of the program's code. */
static pid_t start_listing(const char *program, char *const *environment, const char *linker,
                           int output)
{
    char *path = realpath(program, NULL); /* for $ORIGIN */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t child = 0;
    char *const words[] = {(char *)linker, "--list", path != NULL ? path : (char *)program, NULL};
    int cause = posix_spawn(&child, linker, &actions, NULL, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(path);
    return cause == 0 ? child : 0;
}

/* The caller may be the program, which must not hear of this child. */
static size_t measure_libraries(const char *program, char *const *environment, const char *linker)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return 0;
    sigset_t all, before, children;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = start_listing(program, environment, linker, ends[1]);
    close(ends[1]);
    FILE *list = fdopen(ends[0], "r");
    char *line = NULL;
    size_t bytes = 0;
    for (size_t room = 0; list != NULL && getline(&line, &room, list) > 0;)
        bytes += measure_library(line);
    free(line);
    if (list != NULL)
        fclose(list);
    else
        close(ends[0]);

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    siginfo_t info;
    if (child != 0 && waitpid(child, NULL, 0) == child &&
        sigtimedwait(&children, &info, &(struct timespec){0}) > 0 && info.si_pid != child)
        kill(getpid(), SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return bytes;
}

struct probe_target probe_target_inspect(const char *program, char *const *environment,
                                         const char *own_linker)
{
    struct probe_target target = {0};
    char lines[SCRIPT_DEPTH][SCRIPT_LINE_BYTES] = {0};
    for (size_t depth = 0; depth < SCRIPT_DEPTH; depth++) {
        int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return (struct probe_target){access(program, X_OK) == 0 ? "cannot be read" : NULL, 0};
        Elf64_Ehdr header;
        bool is_elf = read_header(fd, &header);
        target.obstacle = is_elf ? find_obstacle(fd, &header, own_linker) : NULL;
        if (is_elf && target.obstacle == NULL)
            target.tls_bytes = measure_libraries(program, environment, own_linker);
        char *line = lines[depth];
        bool is_script = read(fd, line, SCRIPT_LINE_BYTES - 1) > 2 && strncmp(line, "#!", 2) == 0;
        close(fd);
        if (!is_script)
            break;
        char *interpreter = line + 2 + strspn(line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        program = interpreter;
    }
    return target;
}

static int note_linker(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    *(const char **)path = object->dlpi_name;
    return object->dlpi_addr == getauxval(AT_BASE);
}

const char *probe_target_find_linker(void)
{
    const char *path = "";
    dl_iterate_phdr(note_linker, &path);
    return path;
}
