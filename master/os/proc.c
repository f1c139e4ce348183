#include "master/os/proc.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/stat.h>

void proc_read_stat(pid_t pid, uint64_t fields[STAT_FIELD_LIMIT])
{
    char text[1024];
    read_text(text, sizeof text, "/proc/%d/stat", pid);
    const char *field = strrchr(text, ')'); /* which ends field 2, the name */
    for (int number = 3; number < STAT_FIELD_LIMIT; number++) {
        field = field != NULL ? strchr(field + 1, ' ') : NULL;
        fields[number] = field != NULL ? strtoull(field, NULL, 10) : 0;
    }
}

uint64_t proc_start_ns(pid_t pid)
{
    uint64_t fields[STAT_FIELD_LIMIT];
    proc_read_stat(pid, fields);
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    uint64_t boot_ns = file_time_ns() - (uint64_t)up.tv_sec * SECOND_NS - (uint64_t)up.tv_nsec;
    return boot_ns + fields[STAT_START_TICKS] * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK));
}

uint64_t proc_status_number(pid_t tid, const char *label, int base)
{
    g_autofree char *status = read_status(tid);
    return number_after(status, label, base, 0);
}

char *proc_name(pid_t pid)
{
    char name[32];
    read_text(name, sizeof name, "/proc/%d/comm", pid);
    return g_strndup(name, strcspn(name, "\n"));
}

char *proc_executable(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    char *path = g_file_read_link(link, NULL);
    return path != NULL ? path : g_strdup("");
}

DIR *proc_list(pid_t pid, const char *folder)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, folder);
    return opendir(path);
}

int proc_next(DIR *listing)
{
    for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
        if (g_ascii_isdigit(entry->d_name[0]))
            return (int)strtol(entry->d_name, NULL, 10);
    }
    return -1;
}

/* The link's own mode tells how the descriptor was opened. */
void proc_list_children(pid_t pid, GArray *children)
{
    g_autoptr(DIR) listing = proc_list(pid, "task");
    for (pid_t tid; (tid = proc_next(listing)) >= 0;) {
        g_autofree char *name = g_strdup_printf("task/%d/children", tid);
        g_autofree char *text = proc_read(pid, name);
        char *rest = text;
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            g_array_append_val(children, child);
    }
}

bool proc_is_open_for_writing(const char *link)
{
    struct stat status;
    return lstat(link, &status) == 0 && (status.st_mode & S_IWUSR);
}

/* A new namespace for children has no link until the first is born. */
const char *proc_find_other_namespace(pid_t tid)
{
    static const char *const links[] = {
        "ns/pid", "ns/pid_for_children",  "ns/user", "ns/ipc", "ns/net",
        "ns/mnt", "ns/time_for_children", "root"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, links[i]);
        g_autofree char *own_path = g_strdup_printf("/proc/self/%s", links[i]);
        struct stat its, own;
        if (stat(own_path, &own) == 0 &&
            (stat(path, &its) != 0 || its.st_dev != own.st_dev || its.st_ino != own.st_ino))
            return links[i];
    }
    return NULL;
}

/* A container gives its own filter to superdbi too, which then is known to pass our calls. */
bool proc_has_own_filter(pid_t tid)
{
    g_autofree char *status = read_status(tid), *own = read_status(getpid());
    uint64_t mode = number_after(status, "\nSeccomp:", 10, 0);
    return mode == SECCOMP_MODE_STRICT || mode > number_after(own, "\nSeccomp:", 10, 0) ||
           number_after(status, "\nSeccomp_filters:", 10, 0) >
               number_after(own, "\nSeccomp_filters:", 10, 0);
}

uint64_t proc_ptrace_scope(void)
{
    return read_setting(YAMA_FOLDER, "ptrace_scope", "", 0);
}

char **proc_read_words(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name), *text = NULL;
    size_t size = 0;
    g_file_get_contents(path, &text, &size, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(words, text + at);
    return g_strv_builder_end(words);
}
