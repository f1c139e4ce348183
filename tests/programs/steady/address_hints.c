/* A hint at the place where lanes lie still gets memory that works. */
#include "../program.h"

int main(void)
{
    volatile char *memory = mmap((void *)0x3f0010000000, PAGE, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && memory[0]++ == 0);
    work(5);
    return memory[0] - 1;
}
