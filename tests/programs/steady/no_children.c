/* Snapshots are not the program's children: no wait finds one, and no SIGCHLD comes. */
#include "../program.h"

#include <sys/wait.h>

static void on_child(int signal)
{
    _exit(signal);
}

int main(void)
{
    signal(SIGCHLD, on_child);
    for (int round = 0; round < 10; round++) {
        work(4);
        CHECK(waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
    }
    return 0;
}
