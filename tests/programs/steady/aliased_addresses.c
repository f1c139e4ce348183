/* Two functions whose addresses agree in their low 32 bits are told apart. */
#include "../program.h"

int main(void)
{
    const size_t apart = (size_t)1 << 32;
    uint8_t *code = map(apart + PAGE, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, -1);
    for (uint8_t i = 0; i < 2; i++) {
        CHECK(mprotect(code + i * apart, PAGE, PROT_READ | PROT_WRITE) == 0);
        write_function(code + i * apart, 5 * (size_t)i, i);
        CHECK(mprotect(code + i * apart, PAGE, PROT_READ | PROT_EXEC) == 0);
    }
    for (int i = 0; i < 1000; i++)
        CHECK(call_function(code + (size_t)(i % 2) * apart) == i % 2);
    work(20);
    return 0;
}
