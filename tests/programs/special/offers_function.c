/* Answers each byte of input. Only a tool calls `offered`, which lasts until SIGUSR1 comes. */
#include "../program.h"

#include <sys/prctl.h>

static volatile sig_atomic_t is_signalled;
static bool sleeps;

static void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void note_signal(int signal)
{
    (void)signal;
    is_signalled = true;
}

__attribute__((used)) static void offered(void)
{
    say("called\n");
    while (!is_signalled) {
        if (sleeps)
            usleep(10000);
    }
}

__attribute__((noinline)) static void answer(void)
{
    say("answered\n");
}

int main(int argc, char **argv)
{
    sleeps = argc > 1 && strcmp(argv[1], "sleeps") == 0;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGUSR1, note_signal);
    say("ready\n");
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
        answer();
    return 0;
}
