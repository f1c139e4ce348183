/* A privately mapped file is rewritten and truncated while slices may still be reading it. */
#include "../program.h"

int main(void)
{
    for (uint8_t round = 1; round <= 4; round++) {
        int fd = make_file("mapped", 2 * PAGE);
        CHECK(pwrite(fd, &round, 1, PAGE) == 1 && close(fd) == 0);
        fd = open("mapped", O_RDONLY);
        const volatile uint8_t *bytes = map(2 * PAGE, PROT_READ, MAP_PRIVATE, fd);
        CHECK(close(fd) == 0);
        work(5);
        work(bytes[PAGE]);
        if (round % 2 == 0) {
            fd = open("mapped", O_WRONLY);
            CHECK(pwrite(fd, "\7", 1, PAGE) == 1 && close(fd) == 0);
            work(bytes[PAGE]);
        }
        CHECK(munmap((void *)bytes, 2 * PAGE) == 0);
    }
    return unlink("mapped");
}
