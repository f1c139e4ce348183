/* The heap and mappings grow, shrink, move and are discarded between boundaries. */
#include "../program.h"

static void touch(volatile char *memory, size_t size, char expected)
{
    for (size_t i = 0; i < size; i += PAGE)
        CHECK(memory[i]++ == expected);
    work(1);
}

int main(void)
{
    for (size_t size = 16 * PAGE; size < 200 * PAGE; size += 40 * PAGE) {
        char *heap = (char *)sbrk((intptr_t)(size + PAGE)) + PAGE;
        touch(heap, size, 0);
        CHECK(sbrk(-(intptr_t)(size + PAGE)) != (void *)-1);

        char *memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
        touch(memory, size, 0);
        memory = mremap(memory, size, 50 * size, MREMAP_MAYMOVE);
        touch(memory, size, 1);
        CHECK(madvise(memory, size, MADV_DONTNEED) == 0);
        touch(memory, size, 0);
        CHECK(mprotect(memory, size, PROT_NONE) == 0);
        work(2);
        CHECK(mprotect(memory, size, PROT_READ | PROT_WRITE) == 0);
        touch(memory, size, 1);
        CHECK(munmap(memory + size, PAGE) == 0);
        CHECK(mprotect(memory, 2 * size, PROT_READ) == -1);
        CHECK(munmap(memory, 50 * size) == 0);
    }
    work(40); /* long enough without a call that a timer must stop it, on any processor */
    return 0;
}
