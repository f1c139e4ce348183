/* The probe library's part in the life of the program's process.
 *
 * The program's dynamic linker loads the library as an auditor, in a namespace of its own. So it
 * and the tool have their own copy of libc, with its own heap, streams and errno, and yet run on
 * the program's threads with no switch. That copy is called the tool's libc here.
 */
#ifndef PROCESS_PROCESS_H
#define PROCESS_PROCESS_H

#include "probes/code/sites.h"
#include "slice/contract/probe_order.h"

#include <link.h>

struct process {
    struct probe_order order;
    pid_t pid;             /* a child of vfork has another */
    struct sdbi_tool tool; /* once it has started */
    struct probe_events events;
    bool is_detached;
    bool is_exiting; /* the program has called exit */
};

extern struct process process;

/* life.c. The first runs the tool's main until that starts the program. */
void life_begin(char **command);
_Noreturn void life_end(int status);

/* lock.c: the lock of the images and their sites. It is recursive. */
void lock_take(void);
void lock_give(void);
void lock_give_all(void);

/* loaded.c */
struct loaded_image *loaded_add(const struct link_map *map, bool is_first_namespace); /* or NULL */
void loaded_remove(struct loaded_image *loaded);
void loaded_lift_probes(void);

/* The sites of a loaded image, or NULL. */
struct sites *loaded_find_sites(const struct sdbi_image *image);

/* libc_hooks.c. The second is for when libc can run. */
void hooks_install(struct sites *sites);
void hooks_watch_forks(void);

/* executions.c. The second gives the environment for an execve. */
void executions_init(void);
char *const *executions_prepare(const char *path, char *const *argv, char *const *environment);

/* descriptors.c. What is opened between the first two is the tool's. */
void descriptors_begin_tools(void);
void descriptors_end_tools(void);
bool descriptor_is_tools(int fd);

/* The lowest of the tool's from `fd` on, or -1. */
int descriptors_find_tools(unsigned fd);

/* threads.c. The first must run in each thread before the tool's libc does. */
void threads_note_start(void);
bool threads_are_alone(void);

/* As fork, with the locks of the tool's libc and of this file taken care of. */
pid_t threads_fork(void);

/* Once the probes are lifted: lets threads leave the tool's code, and ends their data. */
void threads_finish(void);

#endif
