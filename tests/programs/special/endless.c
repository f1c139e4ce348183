/* Says that it has started, closes stdout, and works until SIGTERM makes it exit with 7. */
#include "../program.h"

static void on_terminate(int signal)
{
    (void)signal;
    _exit(7);
}

int main(void)
{
    signal(SIGTERM, on_terminate);
    work(30);
    puts("started");
    fclose(stdout);
    for (;;)
        work(1000);
}
