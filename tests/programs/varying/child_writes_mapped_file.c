/* The parent watches a read-only view, while its child writes the file with calls. */
#include "../program.h"

static int fd;

static void write_steps(void)
{
    work(10);
    for (uint8_t step = 1; step <= 5; step++) {
        CHECK(pwrite(fd, &step, 1, PAGE + 7) == 1);
        work(2);
    }
}

int main(void)
{
    fd = make_file("watched", 2 * PAGE);
    pid_t child = start_child(write_steps);
    const volatile uint8_t *view = map(2 * PAGE, PROT_READ, MAP_SHARED, open("watched", O_RDONLY));
    for (long spins = 0; view[PAGE + 7] != 5;)
        __asm__ volatile("inc %0" : "+r"(spins));
    CHECK(status_of(child) == 0 && unlink("watched") == 0);
    return 0;
}
