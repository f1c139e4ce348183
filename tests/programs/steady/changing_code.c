/* Code is replaced at one address: by mprotect, by a new mapping, and through a second view. */
#include "../program.h"

static void call_often(const uint8_t *code, int expected)
{
    for (int i = 0; i < 100000; i++)
        CHECK(call_function(code) == expected);
}

int main(void)
{
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    uint8_t *writable = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    const uint8_t *executable = map(PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd);
    for (uint8_t round = 1; round <= 8; round++) {
        uint8_t *code = map(PAGE, PROT_NONE, MAP_PRIVATE, -1);
        for (uint8_t version = 1; version <= 2; version++) {
            CHECK(mprotect(code, PAGE, PROT_READ | PROT_WRITE) == 0);
            write_function(code, round + version, round * version);
            CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
            call_often(code, round * version);
        }
        CHECK(munmap(code, PAGE) == 0);
        write_function(writable, round, round);
        call_often(executable, round);
        work(2);
    }
    return 0;
}
