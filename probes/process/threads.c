/* The program's threads. libc still calls free after the last place at which a thread's end could
 * be seen, so its data is destroyed later, by another thread that finds it gone. */
#include "probes/process/threads.h"

#include "probes/process/process.h"
#include "tools/sdk/tool.h"

#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

enum {
    SWEEP_MARGIN = 8,
    POLL_US = 200,
    POLLS_MAX = 10000,
    CLOCK_OF_THREAD = 6, /* the kernel's CPUCLOCK_SCHED and CPUCLOCK_PERTHREAD_MASK */
};

#define LEAVING_NS MILLISECOND_NS /* of CPU time, in which a thread should have left a routine */

__thread struct thread *this_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct thread *threads;
static size_t count, sweep_count = SWEEP_MARGIN;

struct thread *threads_find_own(void)
{
    if (this_thread != NULL)
        return this_thread;
    struct thread *thread = this_thread = tool_allocate(sizeof *thread);
    thread->tid = (pid_t)syscall(SYS_gettid);
    pthread_mutex_lock(&mutex);
    LL_PREPEND(threads, thread);
    count++;
    pthread_mutex_unlock(&mutex);
    return thread;
}

static bool is_alive(const struct thread *thread)
{
    return tgkill(process.pid, thread->tid, 0) == 0;
}

static void sweep(void)
{
    struct thread *ended = NULL;
    pthread_mutex_lock(&mutex);
    for (struct thread **place = &threads, *each; (each = *place) != NULL;) {
        if (is_alive(each)) {
            place = &each->next;
            continue;
        }
        *place = each->next;
        LL_PREPEND(ended, each);
        count--;
    }
    sweep_count = 2 * count + SWEEP_MARGIN;
    pthread_mutex_unlock(&mutex);
    for (struct thread *next; ended != NULL; ended = next) {
        next = ended->next;
        thread_data_destroy(ended);
        thread_data_free(ended);
        free(ended);
    }
}

void threads_note_start(void)
{
    uselocale(LC_GLOBAL_LOCALE); /* which sets the thread's tables for isdigit and its kin */
    threads_find_own();
    if (__atomic_load_n(&count, __ATOMIC_RELAXED) >=
        __atomic_load_n(&sweep_count, __ATOMIC_RELAXED))
        sweep();
}

bool threads_are_alone(void)
{
    bool is_alone = true;
    pthread_mutex_lock(&mutex);
    for (const struct thread *each = threads; is_alone && each != NULL; each = each->next)
        is_alone = each == this_thread || !is_alive(each);
    pthread_mutex_unlock(&mutex);
    return is_alone;
}

/* The child drops the other threads' data, which may be in any state. */
pid_t threads_fork(void)
{
    struct thread *own = threads_find_own();
    pthread_mutex_lock(&mutex);
    pid_t child = fork();
    if (child == 0) {
        own->tid = process.pid = getpid();
        own->next = NULL;
        threads = own;
        count = 1;
    }
    pthread_mutex_unlock(&mutex);
    return child;
}

static uint64_t read_cpu_ns(const struct thread *thread)
{
    struct timespec time = {0};
    clock_gettime((clockid_t)(~(unsigned)thread->tid << 3 | CLOCK_OF_THREAD), &time);
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static bool is_runnable(const struct thread *thread)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread->tid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text);
    close(fd);
    const char *name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
    return name_end != NULL && name_end[2] == 'R';
}

static bool may_be_in_routine(const struct thread *list)
{
    EACH_NODE (each, list) {
        if (each != this_thread && read_cpu_ns(each) - each->cpu_ns < LEAVING_NS &&
            is_runnable(each))
            return true;
    }
    return false;
}

void threads_finish(void)
{
    pthread_mutex_lock(&mutex);
    struct thread *list = threads;
    threads = NULL;
    pthread_mutex_unlock(&mutex);
    EACH_NODE (each, list)
        each->cpu_ns = read_cpu_ns(each);
    for (size_t polls = 0; polls < POLLS_MAX && may_be_in_routine(list); polls++)
        usleep(POLL_US);
    EACH_NODE (each, list)
        thread_data_destroy(each);
}
