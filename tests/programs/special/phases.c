/* Long stretches with no system call, whose length depends on a byte at a known address. */
#include "../program.h"

int main(void)
{
    volatile uint8_t *live = mmap((void *)0x10000000, PAGE, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    *live = 100;
    for (int round = 0; round < 3; round++) {
        work(*live);
        printf("%d\n", round);
        fflush(stdout);
    }
    return 0;
}
