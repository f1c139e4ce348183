/* The program sees its own CPU set, though it is kept on one core. */
#include "../program.h"

#include <sched.h>

int main(void)
{
    cpu_set_t all, one, now;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    printf("%d\n", CPU_COUNT(&all));
    int first = 0;
    while (!CPU_ISSET(first, &all))
        first++;
    CPU_ZERO(&one);
    CPU_SET(first, &one);
    for (int round = 0; round < 4; round++) {
        const cpu_set_t *wanted = round % 2 ? &all : &one;
        CHECK(sched_setaffinity(0, sizeof *wanted, wanted) == 0);
        work(5);
        CHECK(sched_getaffinity(0, sizeof now, &now) == 0 && CPU_EQUAL(&now, wanted));
    }
    return 0;
}
