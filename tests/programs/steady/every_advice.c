/* Every madvise but those that fake broken memory, on private and on shared memory. */
#include "../program.h"

enum {
    GUARD_INSTALL = 102,
    GUARD_REMOVE = 103,
};

int main(void)
{
    for (int advice = 0; advice <= GUARD_REMOVE; advice += advice == 26 ? GUARD_INSTALL - 26 : 1) {
        for (int shared = 0; shared <= (advice != GUARD_INSTALL); shared++) {
            volatile char *memory =
                map(4 * PAGE, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE, -1);
            memory[0] = memory[PAGE] = memory[2 * PAGE] = 1;
            int result = madvise((char *)memory + PAGE, PAGE, advice);
            work(advice == GUARD_INSTALL ? 10 : 1);
            if (advice == GUARD_INSTALL)
                madvise((char *)memory + PAGE, PAGE, GUARD_REMOVE);
            CHECK(memory[0] == 1 && memory[2 * PAGE] == 1);
            if (advice != MADV_FREE && advice != MADV_MERGEABLE)
                printf("%d %d %d\n", advice, result, memory[PAGE]++);
            CHECK(munmap((char *)memory, 4 * PAGE) == 0);
        }
    }
    return 0;
}
