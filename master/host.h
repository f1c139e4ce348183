/* What this host offers, and where superdbi's own files are. */
#ifndef MASTER_HOST_H
#define MASTER_HOST_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MILLISECOND_NS ((uint64_t)1000000)
#define SECOND_NS (1000 * MILLISECOND_NS)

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

/* To this process, at once, even if it is blocked. */
void raise_unblocked(int signal);

/* Zeroed memory and formatted text. These never return NULL. */
void *allocate(size_t size);
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* 0 if the clock's process is gone. */
uint64_t clock_ns(clockid_t clock);

uint64_t now_ns(void);

/* What now_ns last gave, for no system call. The event loop asks that at every turn. */
uint64_t recent_ns(void);

static inline double to_seconds(uint64_t ns)
{
    return (double)ns / (double)SECOND_NS;
}

/* Reads the start of a small file as a string; an unreadable one is empty. */
void read_text(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/* All of /proc/TID/status, whose list of groups can be long; empty if the thread is gone. The
 * caller frees it. */
char *read_status(pid_t tid);

/* The number after `label` in `text`, or `otherwise`. */
uint64_t number_after(const char *text, const char *label, int base, uint64_t otherwise);

/* The CPUs that superdbi was started with. */
const cpu_set_t *host_cpus(void);

/* These two take the limits of control groups into account. */
unsigned host_usable_cpu_count(void);
uint64_t host_available_memory(void);

bool host_can_trap_cpuid(void);

/* superdbi looks processes up in /proc by the ids that fork and wait give it. */
struct proc_fault {
    const char *fact, *remedy; /* NULL if /proc goes by the same ids */
};

struct proc_fault host_examine_proc(void);

/* Exits if that finds a fault. */
void host_require_proc(void);

/* Those on descriptors and on the size of files, as far as they go. */
void host_raise_limits(void);

/* Whether so many descriptors can be open at once. */
bool host_allows_descriptors(int count);

/* $TMPDIR, or /var/tmp. */
const char *host_scratch_folder(void);

/* An empty, nameless file for so many bytes: in memory, or if they are many in that folder.
 * Returns its descriptor or -errno. */
int host_make_scratch_file(uint64_t bytes);

/* The path of this program, and of one of superdbi's others or its bundled tools. The caller frees
 * them. */
char *host_own_path(void);
char *host_library_path(const char *name);

#endif
