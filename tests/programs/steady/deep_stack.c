/* The stack grows with no system call, past the limit that the program started with. */
#include "../program.h"

#include <sys/resource.h>

static int descend(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[40000];
    frame[0] = (char)depth;
    if (depth % 16 == 0)
        work(1);
    return depth == 0 ? 0 : descend(depth - 1) + (frame[0] == (char)depth);
}

int main(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    limit.rlim_cur = 32 << 20;
    if (setrlimit(RLIMIT_STACK, &limit) != 0)
        return 77;
    CHECK(descend(400) == 400);
    return 0;
}
