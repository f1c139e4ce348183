/* Works long without a call, and then waits for a child that writes far more than -spmem. */
#include "../program.h"

static void rewrite_memory(void)
{
    const size_t size = (size_t)32 << 20;
    char *memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    for (int round = 0; round < 6; round++) {
        memset(memory, round, size);
        work(10);
    }
}

int main(void)
{
    usleep(100000); /* for the slice to start */
    work(400);
    CHECK(status_of(start_child(rewrite_memory)) == 0);
    return 0;
}
