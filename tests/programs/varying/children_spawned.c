/* posix_spawn, system and a search of PATH, from a thread too. No other child is ever seen. */
#include "../program.h"

#include <spawn.h>

static void *spawn_some(void *unused)
{
    pid_t child;
    char *const words[] = {"echo", "spawned", NULL};
    CHECK(posix_spawn(&child, "/nowhere", NULL, NULL, words, environ) == ENOENT);
    CHECK(posix_spawnp(&child, "echo", NULL, NULL, words, environ) == 0 && status_of(child) == 0);
    CHECK(system("exit 3") == W_EXITCODE(3, 0)); /* NOLINT(cert-env33-c) */
    return unused;
}

static void have_children(void)
{
    spawn_some(NULL);
    work(10);
    CHECK(pthread_join(start_thread(spawn_some, NULL), NULL) == 0);
    CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
}

int main(void)
{
    pid_t child = start_child(have_children);
    work(20);
    CHECK(status_of(child) == 0 && waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
    return 0;
}
