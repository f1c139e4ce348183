/* Spins until its child has set a flag in shared memory. It then says so; and with an argument,
 * spins on until it is killed. */
#include "../program.h"

static volatile struct {
    long flag, polls;
} * shared;

static void set_flag(void)
{
    while (shared->polls == 0)
        usleep(1000);
    usleep(20000);
    shared->flag = 1;
}

int main(int argc, char **argv)
{
    (void)argv;
    shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    pid_t child = start_child(set_flag);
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
