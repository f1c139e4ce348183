/* What the tool's side keeps for each of the program's threads. */
#ifndef PROCESS_THREADS_H
#define PROCESS_THREADS_H

#include <stdint.h>
#include <sys/types.h>

enum {
    MODULES_MAX = 256,
    KEYS_MAX = 128,
};

struct thread {
    void *blocks[MODULES_MAX]; /* of thread-local data, by the number of their module */
    void *values[KEYS_MAX];
    struct destructor *destructors; /* the newest first */
    pid_t tid;
    uint64_t cpu_ns; /* as threads_finish has found it */
    struct thread *next;
};

/* NULL until it is first wanted. */
extern __thread struct thread *this_thread;

struct thread *threads_find_own(void);

/* thread_data.c. The first runs the destructors as if in that thread. */
void thread_data_destroy(struct thread *thread);
void thread_data_free(struct thread *thread);

#endif
