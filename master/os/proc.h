/* What /proc tells of a process or a thread. One that is gone reads as empty, or as zeros. */
#ifndef OS_PROC_H
#define OS_PROC_H

#include "master/os/host.h"

#include <dirent.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS,
    STAT_SYSTEM_TICKS = 15,
    STAT_START_TICKS = 22,
    STAT_RESIDENT_PAGES = 24,
    STAT_FIELD_LIMIT,
};

void proc_read_stat(pid_t pid, uint64_t fields[STAT_FIELD_LIMIT]);

/* When it began, as file_time_ns would have told. */
uint64_t proc_start_ns(pid_t pid);

/* A field of /proc/TID/status; `label` is such as "\nPPid:". */
uint64_t proc_status_number(pid_t tid, const char *label, int base);

/* The short name, as ps shows it; and the executable's path, or "". The caller frees them. */
char *proc_name(pid_t pid);
char *proc_executable(pid_t pid);

/* The words of its "cmdline" or "environ", for g_strfreev. */
char **proc_read_words(pid_t pid, const char *name);

/* Opens the folder "fd" or "task", or returns NULL. proc_next takes that NULL too, and gives the
 * numbers in the folder and then -1. */
DIR *proc_list(pid_t pid, const char *folder);
int proc_next(DIR *listing);

/* Appends those of all its threads to an array of pid_t. */
void proc_list_children(pid_t pid, GArray *children);

/* `link` is a path such as /proc/PID/fd/N. */
bool proc_is_open_for_writing(const char *link);

/* If the thread's root, or a namespace that slices depend on, is not superdbi's: the name of its
 * link in /proc. Otherwise NULL. */
const char *proc_find_other_namespace(pid_t tid);

/* Whether the thread has a seccomp filter that superdbi has not. */
bool proc_has_own_filter(pid_t tid);

#define YAMA_FOLDER "/proc/sys/kernel/yama"

/* kernel.yama.ptrace_scope, or 0 without Yama. */
uint64_t proc_ptrace_scope(void);

#endif
