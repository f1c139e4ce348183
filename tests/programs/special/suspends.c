/* Like an editor: on SIGTSTP it tidies up and then stops itself. SIGINT ends it. */
#include "../program.h"

static void say(const char *text)
{
    (void)!write(STDOUT_FILENO, text, strlen(text));
}

static void suspend(int number)
{
    say("tidied\n");
    raise(number);
    say("resumed\n");
}

int main(void)
{
    sigaction(SIGTSTP,
              &(struct sigaction){.sa_handler = suspend, .sa_flags = SA_RESETHAND | SA_NODEFER},
              NULL);
    signal(SIGINT, SIG_DFL);
    say("started\n");
    for (long passes = 0;;)
        __asm__ volatile("inc %0" : "+r"(passes));
}
