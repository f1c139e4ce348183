/* Reserves a vast range in the way that its argument names, and touches a few pages, with a child.
 */
#include "../program.h"

#include <sys/shm.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)

enum {
    SPOTS = 8
};

static volatile uint8_t *cells;
static size_t size = (size_t)1 << 40;

static void *reserve(const char *way)
{
    if (strcmp(way, "private") == 0)
        return map(size *= 16, READ_WRITE, MAP_PRIVATE | MAP_NORESERVE, -1);
    if (strcmp(way, "shared") == 0)
        return map(size, READ_WRITE, MAP_SHARED | MAP_NORESERVE, -1);
    if (strcmp(way, "zero") == 0)
        return map(size, READ_WRITE, MAP_SHARED | MAP_NORESERVE, open("/dev/zero", O_RDWR));
    if (strcmp(way, "wiped") == 0) {
        void *memory = map(size, READ_WRITE, MAP_PRIVATE | MAP_NORESERVE, -1);
        CHECK(madvise(memory, size, MADV_WIPEONFORK) == 0);
        return memory;
    }
    if (strcmp(way, "segment") == 0) {
        size = (size_t)16 << 30;
        int segment = shmget(IPC_PRIVATE, size, 0600 | SHM_NORESERVE);
        void *memory = shmat(segment, NULL, 0);
        CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
        return memory;
    }
    int fd = make_file("sparse", size /= 4);
    CHECK(pwrite(fd, "e", 1, (off_t)size - 1) == 1 && unlink("sparse") == 0);
    if (strcmp(way, "steady_file") == 0)
        return map(size, READ_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd);
    if (strcmp(way, "twice") == 0)
        map(size, PROT_READ, MAP_SHARED, fd);
    void *memory =
        map(size, READ_WRITE,
            strcmp(way, "private_file") == 0 ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED, fd);
    CHECK(pwrite(fd, "f", 1, (off_t)size - 1) == 1);
    return memory;
}

static void touch_middle(void)
{
    cells[size / 2 + PAGE] = 9;
}

/* The loop's only counter lies in the range, so a boundary is found only if that is compared. */
int main(int argc, char **argv)
{
    CHECK(argc == 2);
    cells = reserve(argv[1]);
    for (size_t i = 0; i < SPOTS; i++) {
        volatile uint64_t *count = (volatile uint64_t *)(cells + size / SPOTS * i);
        __asm__ volatile("1: incq %0; cmpq $3000000, %0; jne 1b" : "+m"(*count) : : "cc");
    }
    CHECK(status_of(start_child(touch_middle)) == 0);
    printf("%d %d %d\n", cells[size / SPOTS], cells[size / 2 + PAGE], cells[size - 1]);
    return 0;
}
