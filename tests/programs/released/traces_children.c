/* It traces its children in every way, and is then traced by one, as by a crash reporter. */
#include "../program.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>

static volatile long word = 1;
static int ends[2];

static void ask_for_tracer(void)
{
    word = 2;
    CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0 && word == 0);
}

static void await_tracer(void)
{
    word = 2;
    CHECK(write(ends[1], "", 1) == 1);
    while (word != 0)
        work(1);
}

static void clear_word(pid_t tracee)
{
    int status;
    CHECK(waitpid(tracee, &status, __WALL) == tracee && WIFSTOPPED(status));
    CHECK(ptrace(PTRACE_PEEKDATA, tracee, &word, NULL) == 2);
    CHECK(ptrace(PTRACE_POKEDATA, tracee, &word, 0L) == 0);
    CHECK(ptrace(PTRACE_DETACH, tracee, NULL, NULL) == 0);
}

static void trace_child(enum __ptrace_request request)
{
    pid_t child = start_child(request == PTRACE_TRACEME ? ask_for_tracer : await_tracer);
    if (request != PTRACE_TRACEME)
        CHECK(read(ends[0], &(char){0}, 1) == 1 && ptrace(request, child, NULL, NULL) == 0);
    if (request == PTRACE_SEIZE)
        CHECK(ptrace(PTRACE_INTERRUPT, child, NULL, NULL) == 0);
    clear_word(child);
    CHECK(status_of(child) == 0);
}

static pid_t sleeper;

static void *sleep_in_read(void *unused)
{
    __atomic_store_n(&sleeper, gettid(), __ATOMIC_SEQ_CST);
    CHECK(read(ends[0], &(char){0}, 1) == 1);
    return unused;
}

static void trace_parents_thread(void)
{
    CHECK(ptrace(PTRACE_ATTACH, sleeper, NULL, NULL) == 0);
    clear_word(sleeper);
}

int main(void)
{
    char scope = '0';
    if (read(open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY), &scope, 1) == 1 && scope > '1')
        return 77;
    CHECK(pipe(ends) == 0);
    trace_child(PTRACE_TRACEME);
    trace_child(PTRACE_ATTACH);
    trace_child(PTRACE_SEIZE);

    word = 2;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t thread = start_thread(sleep_in_read, NULL);
    while (__atomic_load_n(&sleeper, __ATOMIC_SEQ_CST) == 0)
        usleep(1000);
    CHECK(status_of(start_child(trace_parents_thread)) == 0 && word == 0);
    CHECK(write(ends[1], "", 1) == 1 && pthread_join(thread, NULL) == 0);
    puts("done");
    return 0;
}
