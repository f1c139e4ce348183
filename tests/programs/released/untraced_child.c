/* As LeakSanitizer does, it has an untraced clone stop its threads. Its settings then hold for
 * real. */
#include "../program.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <x86intrin.h>

static int ends[2];
static volatile pid_t threads[2];

static void *sleep_in_read(void *unused)
{
    char text[8] = "";
    threads[1] = gettid();
    CHECK(read(ends[0], text, sizeof text) == 3 && strcmp(text, "go") == 0);
    return unused;
}

static int stop_threads(void *unused)
{
    for (size_t i = 0; i < 2; i++) {
        if (ptrace(PTRACE_ATTACH, threads[i], NULL, NULL) != 0 ||
            waitpid(threads[i], NULL, __WALL) != threads[i] ||
            ptrace(PTRACE_DETACH, threads[i], NULL, NULL) != 0)
            return 1;
    }
    return unused != NULL || __rdtsc() == 0;
}

static void leave_undumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0L) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0);
    CHECK(prctl(PR_GET_DUMPABLE) == 0);
}

int main(void)
{
    static _Alignas(16) char stack[16 * PAGE];
    char scope = '0';
    if (read(open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY), &scope, 1) == 1 && scope > '1')
        return 77;
    CHECK(status_of(start_child(leave_undumpable)) == 0 && pipe(ends) == 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    threads[0] = getpid();
    pthread_t thread = start_thread(sleep_in_read, NULL);
    while (threads[1] == 0)
        usleep(1000);
    int status;
    pid_t child = clone(stop_threads, stack + sizeof stack,
                        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED, NULL);
    CHECK(waitpid(child, &status, __WALL) == child && status == 0);
    CHECK(write(ends[1], "go", 3) == 3 && pthread_join(thread, NULL) == 0);
    puts("done");
    return 0;
}
