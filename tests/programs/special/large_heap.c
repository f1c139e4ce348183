/* Uses 100 MB in one of several ways, which its argument names. */
#include "../program.h"

#define HEAP_BYTES ((size_t)100 << 20)

static char *map_heap(int flags)
{
    char *heap = map(HEAP_BYTES, PROT_READ | PROT_WRITE, flags, -1);
    madvise(heap, HEAP_BYTES, MADV_NOHUGEPAGE);
    return heap;
}

static void rewrite(volatile char *heap, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < HEAP_BYTES; i += 64)
            heap[i]++;
    }
    CHECK(heap[HEAP_BYTES / 2] == rounds);
}

static void rewrite_private(void)
{
    rewrite(map_heap(MAP_PRIVATE), 4);
}

static void rewrite_shared(void)
{
    rewrite(map_heap(MAP_SHARED), 2);
}

static void read_at_one_stroke(void)
{
    char *heap = map_heap(MAP_PRIVATE);
    int fd = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 200; i++) /* so that the call is logged */
        CHECK(read(fd, heap, 1) == 1);
    CHECK(read(fd, heap, HEAP_BYTES) == HEAP_BYTES);
    rewrite(heap, 1);
}

static void map_full_file(void)
{
    static char piece[1 << 20];
    memset(piece, 1, sizeof piece);
    int fd = make_file("heap", 0);
    for (size_t done = 0; done < HEAP_BYTES; done += sizeof piece)
        CHECK(write(fd, piece, sizeof piece) == sizeof piece);
    char *view = map(HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    CHECK(view[sizeof piece]++ == 1 && unlink("heap") == 0);
}

static void give_back(void)
{
    CHECK(munmap(map_heap(MAP_PRIVATE | MAP_POPULATE), HEAP_BYTES) == 0);
    work(1500);
}

int main(int argc, char **argv)
{
    static const struct scenario ways[] = {{"private", rewrite_private}, {"shared", rewrite_shared},
                                           {"read", read_at_one_stroke}, {"file", map_full_file},
                                           {"brief", give_back},         {NULL, NULL}};
    CHECK(argc == 2 && run_scenario(ways, argv[1]));
    return 0;
}
