/* For gdb in a direct run: it prints what gdb can change, so that a test sees the effect. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long total, bonus, *cell;
static volatile int is_released, handled;
static char input[8];

static long triple(long number)
{
    return 3 * number;
}

static double halve(double number)
{
    return number / 2;
}

static void add(long number)
{
    total += triple(number);
}

static void show(double real)
{
    printf("total %ld bonus %ld real %g handled %d\n", total, bonus, real, handled);
}

static void sum(void)
{
    for (long i = 0; i < 1000; i++)
        add(i);
    bonus = 1; /* a test jumps over this line */
    show(halve(3));
}

static void on_signal(int number)
{
    handled = number;
}

static void *spin(void *unused)
{
    while (!is_released)
        continue;
    return unused;
}

static void *await_input(void *fd)
{
    return read(*(int *)fd, input, sizeof input - 1) > 0 ? NULL : fd;
}

static void *nap(void *unused)
{
    nanosleep(&(struct timespec){0, 300000000}, NULL);
    return unused;
}

static void *add_some(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(&lock);
        add(1);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void release(int fd)
{
    is_released = write(fd, "word", 4) == 4;
}

static void run_threads(void)
{
    void *(*const routines[])(void *) = {await_input, spin, nap, add_some, add_some, add_some};
    pthread_t threads[6];
    int ends[2];
    if (pipe(ends) != 0)
        abort();
    for (int i = 0; i < 6; i++)
        pthread_create(&threads[i], NULL, routines[i], ends);
    for (int i = 3; i < 6; i++)
        pthread_join(threads[i], NULL);
    release(ends[1]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("input %s\n", input);
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    if (strcmp(what, "threads") == 0)
        run_threads();
    if (strcmp(what, "spin") == 0)
        spin(NULL);
    if (strcmp(what, "read") == 0 && await_input(&(int){STDIN_FILENO}) == NULL)
        printf("input %s", input);
    if (strcmp(what, "signal") == 0 && signal(SIGUSR1, on_signal) != SIG_ERR)
        raise(SIGUSR1);
    if (strcmp(what, "timer") == 0 && signal(SIGALRM, on_signal) != SIG_ERR)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    if (strcmp(what, "crash") == 0)
        *cell = 7;
    if (strcmp(what, "allocate") == 0)
        printf("%s\n", (cell = malloc(sizeof *cell)) != NULL ? "room" : "no room");
    if (strcmp(what, "fork") == 0 && fork() != 0)
        wait(NULL);
    if (strcmp(what, "exec") == 0)
        execl(argv[0], argv[0], NULL);
    sum();
    return 0;
}
