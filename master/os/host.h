/* What this host offers, and where superdbi's own files are. */
#ifndef OS_HOST_H
#define OS_HOST_H

#include "master/base/options.h"
#include "tools/base/clock.h"
#include "tools/base/macros.h"

#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    EXIT_SUPERDBI_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

enum {
    LEAST_DESCRIPTORS = 256, /* a lane keeps its own above LANE_DESCRIPTOR_LIMIT */
};

/* Prints one line and exits. For use before the program has started. */
_Noreturn void fatal(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define FATAL(...) fatal(EXIT_SUPERDBI_FAILED, __VA_ARGS__)

/* Exits with "cannot ACTION" and the reason, unless `err`, which is -errno, is 0. */
void fatal_if(int err, const char *action);

/* Closes the descriptor unless it is -1, and sets it to -1. */
void close_if_open(int *fd);

/* The set of these signals. The function's list ends with 0. */
#define SIGNAL_SET(...) signal_set_of((const int[]){__VA_ARGS__, 0})
sigset_t signal_set_of(const int *numbers);

/* Raises the signal in this process at once, even if it is blocked. 0 raises none. */
void raise_unblocked(int signal);

static inline struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)};
}

uint64_t now_ns(void);

/* The clock that stamps files. */
uint64_t file_time_ns(void);

/* What now_ns last gave, at no cost. The event loop calls now_ns in every round. */
uint64_t recent_ns(void);

/* Reads the start of a small file as a string; an unreadable one is empty. */
void read_text(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/* All of /proc/PID/NAME, however long; empty if the process is gone. The caller frees it. */
char *proc_read(pid_t pid, const char *name);

static inline char *read_status(pid_t tid)
{
    return proc_read(tid, "status");
}

/* The number after `label` in `text`, or `otherwise`. */
uint64_t number_after(const char *text, const char *label, int base, uint64_t otherwise);

/* The same in decimal, from the start of a file. */
uint64_t read_setting(const char *directory, const char *file, const char *label,
                      uint64_t otherwise);

/* The CPUs that superdbi was started with. */
const cpu_set_t *host_cpus(void);

/* The folders of the process's control groups and of those above them, in version 2 and in version
 * 1's hierarchy for `controller`. `root` comes before /proc and /sys. For g_strfreev. */
char **host_list_groups(const char *root, pid_t pid, const char *controller);

/* It takes the limits of control groups into account. */
unsigned host_usable_cpu_count(void);

bool host_can_trap_cpuid(void);
bool host_can_copy_descriptors(void); /* by pidfd_getfd */
bool host_has_vsyscall_page(void);

/* superdbi looks processes up in /proc by the ids that fork and wait give it. */
struct proc_fault {
    const char *fact, *remedy; /* NULL if /proc goes by the same ids */
};

struct proc_fault host_examine_proc(void);

/* Exits if host_examine_proc finds a fault. */
void host_require_proc(void);

/* Raises the soft limits that would hinder superdbi's own processes to the hard ones. Call it once
 * the program has been forked. */

void host_raise_limits(void);

/* If that process has a hard limit on its addresses, has lanes made so that its slices fit. */
void host_heed_address_limit(pid_t pid);

/* Whether so many descriptors can be open at once. */
bool host_allows_descriptors(int count);

/* An empty, nameless file for so many bytes: in memory, or in the scratch folder if they are many.
 * Returns its descriptor or -errno. */
int host_make_scratch_file(uint64_t bytes);

/* Makes a folder for -out, and opens its lock file. Exits if it cannot. */
int host_open_lock(const char *folder);

/* Whether PATH has a program of that name; with a slash, whether the file is one. */
bool is_program(const char *name);

/* The path of this program; and that of one of superdbi's other programs or bundled tools. The
 * caller frees them. */
char *host_own_path(void);
char *host_library_path(const char *name);

/* log_file.c */

/* Turns on the subsystems of -log, if any. `program` is the pid for `%p`. Exits if the file cannot
 * be written. */
void log_file_start(const struct options *options, pid_t program, uint64_t start_ns);

#endif
