/* Signals its own process group, in which superdbi is too.
 *
 *     signals_group N        dies of signal N, unless that is ignored by default
 *     signals_group caught   sends each signal that can be caught, from itself and from children,
 *                            and exits with 7 if each came just once
 *     signals_group cued     the same, once the file "go" is there
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t arrivals[NSIG];

static void count(int number)
{
    arrivals[number]++;
}

static void work(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

static int can_be_caught(int number)
{
    const int others[] = {SIGKILL, SIGSTOP, SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        if (number == others[i])
            return 0;
    }
    return number <= SIGSYS || number >= SIGRTMIN;
}

static void send_from_child(int number)
{
    pid_t child = fork();
    if (child == 0)
        _exit(kill(0, number));
    waitpid(child, NULL, 0);
}

static int send_all(int rounds)
{
    for (int number = 1; number < NSIG; number++) {
        if (can_be_caught(number))
            signal(number, count);
    }
    for (int number = 1; number < NSIG; number++) {
        if (!can_be_caught(number))
            continue;
        kill(0, number);
        work();
        if (rounds > 1)
            send_from_child(number);
    }
    usleep(100000); /* for any that is passed on again */
    for (int number = 1; number < NSIG; number++) {
        if (can_be_caught(number) && arrivals[number] != rounds)
            return printf("signal %d came %d times\n", number, arrivals[number]) > 0;
    }
    return 7;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (strcmp(argv[1], "caught") == 0)
        return send_all(2);
    if (strcmp(argv[1], "cued") == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        close(creat("ready", 0644));
        while (access("go", F_OK) != 0)
            usleep(10000);
        return send_all(1);
    }
    /* A parent may have left it ignored, and libc will not reset those that it keeps for itself. */
    long number = strtol(argv[1], NULL, 10), default_action[4] = {0};
    syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(long));
    work();
    kill(0, (int)number);
    return 0;
}
