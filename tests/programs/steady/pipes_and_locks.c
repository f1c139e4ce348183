/* Snapshots keep no pipe open and no lock held, by a descriptor or by a mapping. */
#include "../program.h"

#include <sys/file.h>

static void check_lock(int mapping_flags, bool map_first)
{
    int fd = make_file("locked", PAGE);
    void *memory = map_first ? map(PAGE, PROT_READ, mapping_flags, fd) : NULL;
    work(3);
    CHECK(flock(fd, LOCK_EX | LOCK_NB) == 0);
    if (!map_first)
        memory = map(PAGE, PROT_READ, mapping_flags, fd);
    work(6);
    CHECK(munmap(memory, PAGE) == 0 && close(fd) == 0);
    fd = open("locked", O_RDWR);
    CHECK(flock(fd, LOCK_EX | LOCK_NB) == 0 && close(fd) == 0 && unlink("locked") == 0);
}

int main(void)
{
    for (int round = 0; round < 4; round++) {
        int ends[2];
        char byte;
        CHECK(pipe2(ends, O_NONBLOCK) == 0);
        work(6);
        CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0 && close(ends[0]) == 0);
        check_lock(round % 2 ? MAP_SHARED : MAP_PRIVATE, round >= 2);
    }
    work(40); /* long enough without a call that a timer must stop it, on any processor */
    return 0;
}
