/* A file is mapped past its end, and then grows and shrinks under the views. */
#include "../program.h"

int main(void)
{
    int fd = make_file("grows", 0);
    volatile uint8_t *own = map(4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd);
    volatile uint8_t *seen = map(4 * PAGE, PROT_READ, MAP_SHARED, open("grows", O_RDONLY));
    CHECK(write(fd, "abc", 3) == 3 && seen[1] == 'b');
    work(10);
    CHECK(ftruncate(fd, 3 * PAGE) == 0);
    own[2 * PAGE] = 41;
    CHECK(own[PAGE] == 0 && seen[2 * PAGE] == 0 && try_to_read(seen + 3 * PAGE) == -SIGBUS);
    CHECK(pwrite(fd, "x", 1, 3 * PAGE) == 1 && seen[3 * PAGE] == 'x');
    work(10);
    CHECK(ftruncate(fd, 1) == 0 && seen[0] == 'a' && seen[1] == 0);
    CHECK(try_to_read(own + 2 * PAGE) == -SIGBUS && try_to_read(seen + PAGE) == -SIGBUS);
    return 0;
}
