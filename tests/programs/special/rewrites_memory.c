/* Rewrites 64 MB again and again. */
#include "../program.h"

int main(void)
{
    const size_t size = (size_t)64 << 20;
    volatile char *memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < size; i += 8)
            memory[i]++;
    }
    return 0;
}
