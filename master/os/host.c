#include "master/os/host.h"
#include "tools/base/output_file.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#define IN_MEMORY_BYTES (256 * MIB)

void fatal(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("superdbi: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

void fatal_if(int err, const char *action)
{
    if (err)
        FATAL("cannot %s: %s", action, strerror(-err));
}

void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

sigset_t signal_set_of(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers != 0; numbers++)
        sigaddset(&set, *numbers);
    return set;
}

void raise_unblocked(int signal)
{
    sigset_t only = SIGNAL_SET(signal), before;
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static uint64_t last_reading_ns;

uint64_t now_ns(void)
{
    return last_reading_ns = clock_ns(CLOCK_MONOTONIC);
}

uint64_t file_time_ns(void)
{
    return clock_ns(CLOCK_REALTIME_COARSE);
}

uint64_t recent_ns(void)
{
    return last_reading_ns;
}

void read_text(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    close_if_open(&fd);
}

char *proc_read(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

uint64_t number_after(const char *text, const char *label, int base, uint64_t otherwise)
{
    const char *found = strstr(text, label);
    if (found == NULL)
        return otherwise;
    char *end;
    uint64_t number = strtoull(found + strlen(label), &end, base);
    return end == found + strlen(label) ? otherwise : number;
}

const cpu_set_t *host_cpus(void)
{
    static cpu_set_t cpus;
    if (CPU_COUNT(&cpus) == 0 && sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        FATAL("cannot read the CPU set: %s; at most %d CPUs are supported", strerror(errno),
              CPU_SETSIZE);
    return &cpus;
}

uint64_t read_setting(const char *directory, const char *file, const char *label,
                      uint64_t otherwise)
{
    char text[8192];
    read_text(text, sizeof text, "%s/%s", directory, file);
    return number_after(text, label, 10, otherwise);
}

char **host_list_groups(const char *root, pid_t pid, const char *controller)
{
    char groups[8192];
    read_text(groups, sizeof groups, "%s/proc/%d/cgroup", root, pid);
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    char *rest = groups;
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line == NULL || (controllers[0] != '\0' && strstr(controllers, controller) == NULL))
            continue;
        for (char *end = line + strlen(line); end != NULL; end = strrchr(line, '/')) {
            *end = '\0';
            g_autofree char *folder =
                g_strdup_printf("%s/sys/fs/cgroup/%s%s", root, controllers, line);
            g_strv_builder_add(folders, folder);
        }
    }
    return g_strv_builder_end(folders);
}

static uint64_t cpu_limit(const char *directory)
{
    uint64_t quota = read_setting(directory, "cpu.max", "", UINT64_MAX);
    uint64_t period = read_setting(directory, "cpu.max", " ", 0);
    if (period == 0) {
        quota = read_setting(directory, "cpu.cfs_quota_us", "", UINT64_MAX);
        period = read_setting(directory, "cpu.cfs_period_us", "", 0);
    }
    return quota == UINT64_MAX || period == 0 ? UINT64_MAX : howmany(quota, period);
}

unsigned host_usable_cpu_count(void)
{
    uint64_t count = (uint64_t)CPU_COUNT(host_cpus());
    g_auto(GStrv) folders = host_list_groups("", getpid(), "cpu");
    for (char **folder = folders; *folder != NULL; folder++) {
        const uint64_t limit = cpu_limit(*folder);
        count = MIN(count, limit);
    }
    return (unsigned)count;
}

bool host_has_vsyscall_page(void)
{
    static int answer = -1;
    g_autofree char *maps = NULL;
    if (answer < 0)
        answer = g_file_get_contents("/proc/self/maps", &maps, NULL, NULL) &&
                 g_str_has_suffix(maps, "[vsyscall]\n");
    return answer;
}

bool host_can_copy_descriptors(void)
{
    return syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno == EBADF;
}

bool host_can_trap_cpuid(void)
{
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1) == 0;
}

/* NSpid has an id for each namespace from that of /proc down to ours. The first may equal ours by
 * chance, so a second one counts too. */
static bool proc_has_our_ids(void)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    g_autofree char *status = read_status(getpid());
    return self != NULL && strtol(self, NULL, 10) == getpid() &&
           !g_regex_match_simple("^NSpid:\t\\d+\t", status, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* The link cannot be read until the children's namespace has its first process. */
static bool children_get_other_ids(void)
{
    const char *link = "/proc/self/ns/pid_for_children";
    g_autofree char *ours = g_file_read_link("/proc/self/ns/pid", NULL);
    g_autofree char *theirs = g_file_read_link(link, NULL);
    return g_file_test(link, G_FILE_TEST_IS_SYMLINK) && g_strcmp0(ours, theirs) != 0;
}

struct proc_fault host_examine_proc(void)
{
    if (!g_file_test("/proc/self", G_FILE_TEST_IS_SYMLINK))
        return (struct proc_fault){"/proc is not mounted", "mount it: `mount -t proc proc /proc`"};
    if (!proc_has_our_ids())
        return (struct proc_fault){
            "/proc belongs to another PID namespace, so it shows other processes by our ids",
            "mount one for this namespace, as `unshare --mount-proc` does"};
    if (children_get_other_ids())
        return (struct proc_fault){
            "superdbi's children would be in another PID namespace than it and its /proc",
            "start superdbi inside that namespace, as `unshare --fork --mount-proc` does"};
    return (struct proc_fault){0};
}

void host_require_proc(void)
{
    struct proc_fault fault = host_examine_proc();
    if (fault.fact != NULL)
        FATAL("%s; %s", fault.fact, fault.remedy);
}

void host_raise_limits(void)
{
    const enum __rlimit_resource raised[] = {RLIMIT_AS,    RLIMIT_CPU,    RLIMIT_DATA,
                                             RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC};
    struct rlimit limit;
    for (size_t i = 0; i < COUNT_OF(raised); i++) {
        if (getrlimit(raised[i], &limit) == 0)
            setrlimit(raised[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
}

/* Lanes inherit our limit, and keep to the addresses that they use under any. */
void host_heed_address_limit(pid_t pid)
{
    struct rlimit its, own;
    if (prlimit(pid, RLIMIT_AS, NULL, &its) == 0 && its.rlim_max != RLIM_INFINITY &&
        getrlimit(RLIMIT_AS, &own) == 0 && own.rlim_max == RLIM_INFINITY)
        setrlimit(RLIMIT_AS, &(struct rlimit){INT64_MAX, INT64_MAX});
}

bool host_allows_descriptors(int count)
{
    int last = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, count - 1);
    return last >= 0 && close(last) == 0;
}

int host_make_scratch_file(uint64_t bytes)
{
    g_autofree char *path = g_strdup_printf("%s/superdbi-XXXXXX", output_file_scratch_folder());
    int fd = bytes <= IN_MEMORY_BYTES ? memfd_create("superdbi", MFD_CLOEXEC)
                                      : mkostemp(path, O_CLOEXEC);
    int result = fd < 0 ? -errno : fd;
    if (fd >= 0 && bytes > IN_MEMORY_BYTES)
        unlink(path);
    return result;
}

int host_open_lock(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, ".lock", NULL);
    int fd = g_mkdir_with_parents(folder, 0777) == 0
                 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                 : -1;
    if (fd < 0)
        FATAL("cannot write in '%s': %s; give -out a folder that you can", folder, strerror(errno));
    return fd;
}

bool is_program(const char *name)
{
    g_autofree char *path = g_find_program_in_path(name);
    return path != NULL;
}

char *host_own_path(void)
{
    static char *self; /* a batch may outlive its file, if superdbi is installed anew */
    if (self == NULL && (self = realpath("/proc/self/exe", NULL)) == NULL) {
        int cause = errno;
        host_require_proc();
        FATAL("cannot read /proc/self/exe: %s", strerror(cause));
    }
    return g_strdup(self);
}

char *host_library_path(const char *name)
{
    g_autofree char *self = host_own_path();
    return g_strdup_printf("%s/lib/superdbi/%s", dirname(dirname(self)), name);
}
