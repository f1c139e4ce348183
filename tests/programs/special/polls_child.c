/* Spins until its child has set a flag in shared memory. It then says so; and with an argument,
 * spins on until it is killed. The child attaches the memory last, so nothing warns of it. */
#include "../program.h"

#include <sys/shm.h>

static volatile struct {
    long flag, polls;
} * shared;

static int segment, attached[2];

static void set_flag(void)
{
    CHECK(read(attached[0], &(char){0}, 1) == 1);
    shared = shmat(segment, NULL, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
    while (shared->polls == 0)
        usleep(1000);
    usleep(20000);
    shared->flag = 1;
}

int main(int argc, char **argv)
{
    (void)argv;
    segment = shmget(IPC_PRIVATE, PAGE, 0600);
    CHECK(segment >= 0 && pipe(attached) == 0);
    pid_t child = start_child(set_flag);
    shared = shmat(segment, NULL, 0);
    CHECK(write(attached[1], "", 1) == 1);
    while (shared->flag == 0)
        shared->polls++;
    CHECK(status_of(child) == 0);
    puts("set");
    fflush(stdout);
    if (argc == 1)
        return 0;
    for (;;)
        work(1000);
}
