/* Writes through a shared file mapping reach the file once, and slices never write it. */
#include "../program.h"

int main(void)
{
    int fd = make_file("shared", 4 * PAGE);
    volatile uint32_t *words = map(4 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    for (uint32_t round = 1; round <= 12; round++) {
        for (unsigned i = 0; i < 200000; i++)
            words[i % 1000]++;
        work(2);
        uint32_t in_file;
        CHECK(pread(fd, &in_file, sizeof in_file, 400) == sizeof in_file && in_file == 200 * round);
        CHECK(pwrite(fd, &round, sizeof round, 2 * PAGE) == sizeof round);
        CHECK(words[2 * PAGE / sizeof *words] == round);
    }
    CHECK(munmap((void *)words, 4 * PAGE) == 0);
    work(30);
    uint32_t in_file;
    CHECK(pread(fd, &in_file, sizeof in_file, 0) == sizeof in_file && in_file == 2400);
    return unlink("shared");
}
