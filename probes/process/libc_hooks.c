/* The library's own probes in the program's libc, by which it hears of threads, forks, executions
 * and the end. They lie below the tool's, and are never lifted. */
#include "probes/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* The program's, without these probes. */
static struct {
    void (*ctype_init)(void);
    void (*exit)(int);
    void (*exit_at_once)(int);
    int (*register_atfork)(void (*)(void), void (*)(void), void (*)(void), void *);
    int (*execve)(const char *, char *const *, char *const *);
    int (*execveat)(int, const char *, char *const *, char *const *, int);
    int (*fexecve)(int, char *const *, char *const *);
    int (*close)(int);
    int (*close_range)(unsigned, unsigned, int);
    int *(*find_errno)(void);
} libc;

/* libc calls it first thing in each new thread. */
static void on_ctype_init(void)
{
    libc.ctype_init();
    threads_note_start();
}

static void on_start_of_exit(int status)
{
    process.is_exiting = true;
    libc.exit(status);
}

/* exit comes here last, when the program's streams have been flushed. */
static void on_end(int status)
{
    if (getpid() == process.pid)
        life_end(status);
    libc.exit_at_once(status);
}

static __thread pid_t last_child;

static void before_fork(void)
{
    lock_take();
    if (!process.is_detached && process.events.before_fork != NULL)
        process.events.before_fork();
    /* What is still in the tool's buffers would be written by both processes. */
    if (process.events.before_leaving != NULL && threads_are_alone())
        process.events.before_leaving();
    fflush(NULL);
}

static void after_fork(void)
{
    if (!process.is_detached && process.events.after_fork != NULL)
        process.events.after_fork(last_child);
    lock_give();
}

/* As the first handlers, these run inside the program's own, which may call probed functions; and
 * outside libc's locks, for which a thread that holds one of the tool's may wait. */
void hooks_watch_forks(void)
{
    if (libc.register_atfork != NULL)
        libc.register_atfork(before_fork, after_fork, after_fork, NULL);
}

/* fork calls _Fork with libc's locks held. The tool's libc must hold its own as well. */
static pid_t on_bare_fork(void)
{
    lock_take();
    pid_t child = last_child = threads_fork();
    if (child < 0)
        *libc.find_errno() = errno;
    lock_give();
    return child;
}

static int on_execve(const char *path, char *const *argv, char *const *environment)
{
    return libc.execve(path, argv, executions_prepare(path, argv, environment));
}

static char *const *prepare_at(int fd, const char *path, char *const *argv,
                               char *const *environment)
{
    char whole[PATH_MAX];
    if (path != NULL && path[0] != '/' && fd != AT_FDCWD) {
        snprintf(whole, sizeof whole, "/proc/self/fd/%d%s%s", fd, *path != '\0' ? "/" : "", path);
        path = whole;
    }
    return executions_prepare(path, argv, environment);
}

static int on_execveat(int fd, const char *path, char *const *argv, char *const *environment,
                       int flags)
{
    return libc.execveat(fd, path, argv, prepare_at(fd, path, argv, environment), flags);
}

static int on_fexecve(int fd, char *const *argv, char *const *environment)
{
    return libc.fexecve(fd, argv,
                        environment != NULL ? prepare_at(fd, "", argv, environment) : NULL);
}

/* To a program that closes all descriptors, the tool's are not there. */
static int on_close(int fd)
{
    return libc.close(descriptor_is_tools(fd) ? -1 : fd);
}

static int on_close_range(unsigned first, unsigned last, int flags)
{
    for (int own;
         first <= last && (own = descriptors_find_tools(first)) >= 0 && (unsigned)own <= last;
         first = (unsigned)own + 1) {
        if (first < (unsigned)own && libc.close_range(first, (unsigned)own - 1, flags) != 0)
            return -1;
        if ((unsigned)own == last)
            return 0;
    }
    return libc.close_range(first, last, flags);
}

static struct probe_place find_place(struct sites *sites, const char *name)
{
    struct sdbi_image *image = sites->code.image;
    const struct symbol *symbol = symbol_file_find_name(image->file, name);
    if (symbol == NULL)
        sdbi_refuse("probes need '%s' in %s; use glibc 2.35 or later", name, image->path);
    return (struct probe_place){image, symbol->address + image->bias, symbol->size,
                                PROBE_AT_FUNCTION, false};
}

void hooks_install(struct sites *sites)
{
    const struct {
        const char *name;
        void *hook, *original;
    } hooks[] = {
        {"__ctype_init", on_ctype_init, &libc.ctype_init},
        {"exit", on_start_of_exit, &libc.exit},
        {"_exit", on_end, &libc.exit_at_once},
        {"__register_atfork", NULL, &libc.register_atfork},
        {"_Fork", on_bare_fork, NULL},
        {"execve", on_execve, &libc.execve},
        {"execveat", on_execveat, &libc.execveat},
        {"fexecve", on_fexecve, &libc.fexecve},
        {"close", on_close, &libc.close},
        {"close_range", on_close_range, &libc.close_range},
    };
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        struct probe_place place = find_place(sites, hooks[i].name);
        const char *obstacle = sites_check(sites, &place, PROBE_IN_PLACE_AS_IS);
        if (obstacle != NULL)
            sdbi_refuse("probes must follow libc's %s, but %s", hooks[i].name, obstacle);
        guest_addr original = sites_original(sites, &place);
        if (hooks[i].original != NULL)
            memcpy(hooks[i].original, &original, sizeof original);
        if (hooks[i].hook != NULL)
            sites_add(sites, &place,
                      &(struct probe_call){.role = PROBE_IN_PLACE_AS_IS,
                                           .routine = (guest_addr)hooks[i].hook});
    }
    libc.find_errno = (int *(*)(void))find_place(sites, "__errno_location").address;
    sites_settle(sites);
}
