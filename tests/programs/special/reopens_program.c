/* Runs the file `same`, a copy of itself, and opens it for writing ever longer after it has ended.
 * The child holds much memory, so that whatever else runs that file takes a while to die. */
#include "../program.h"

static void run_copy(void)
{
    execl("./same", "same", "child", NULL);
    CHECK(false);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return map(48 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE, -1) == NULL;
    for (unsigned round = 0; round < 50; round++) {
        CHECK(status_of(start_child(run_copy)) == 0);
        usleep(round * 2000);
        int fd = open("same", O_WRONLY);
        CHECK(fd >= 0);
        close(fd);
    }
}
