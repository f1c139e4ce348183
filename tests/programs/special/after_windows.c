/* Passes `done`, and then does what a process that has been let go must still be able to. */
#include "../program.h"

#include <time.h>

void done(void);

__asm__(".text; .globl done; .type done, @function; done: ret; .size done, . - done");

static void *read_clock(void *unused)
{
    struct timespec start, now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &start) == 0);
    do
        CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 600);
    return unused;
}

static void work_for_good(void)
{
    for (volatile long passes = 0;; passes++)
        work(100);
}

static void sleep_a_while(void)
{
    done();
    CHECK(close(STDOUT_FILENO) == 0 && close(STDERR_FILENO) == 0);
    sleep(5);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "clocks") == 0) {
        pthread_t threads[] = {start_thread(read_clock, NULL), start_thread(read_clock, NULL),
                               start_thread(read_clock, NULL)};
        done();
        for (size_t i = 0; i < 3; i++)
            CHECK(pthread_join(threads[i], NULL) == 0);
    } else if (strcmp(argv[1], "kill") == 0) {
        pid_t child = start_child(work_for_good);
        done();
        work(300);
        CHECK(kill(child, SIGKILL) == 0 && status_of(child) == SIGKILL);
    } else if (strcmp(argv[1], "daemon") == 0) {
        start_child(sleep_a_while);
    } else {
        done();
        pause();
    }
    return 0;
}
