/* Lowers its hard limits, as judges and sandboxes do, and is held to them, as its children are. */
#include "../program.h"

#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    MIB = 1 << 20,
    ADDRESS_BYTES = 96 * MIB,
    FILE_BYTES = 16,
};

static void lower(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit before, limit = {soft, hard};
    CHECK(getrlimit(resource, &before) == 0 && prlimit(0, resource, &limit, &limit) == 0);
    CHECK(limit.rlim_cur == before.rlim_cur && limit.rlim_max == before.rlim_max);
    CHECK(syscall(SYS_getrlimit, resource, &limit) == 0);
    CHECK(limit.rlim_cur == soft && limit.rlim_max == hard);
}

/* Returns how many pages were left. */
static size_t fill_addresses(void)
{
    size_t pages = 0;
    for (size_t step = ADDRESS_BYTES / PAGE; step > 0; step /= 2) {
        void *memory =
            mmap(NULL, (pages + step) * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory != MAP_FAILED) {
            pages += step;
            work(1);
            CHECK(munmap(memory, pages * PAGE) == 0);
        }
    }
    return pages;
}

static void check_inherited(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_max == ADDRESS_BYTES);
    CHECK(fill_addresses() < ADDRESS_BYTES / PAGE);
}

/* Only a privileged process may raise a hard limit, as the limit on core files shows. */
static void check_raising(void)
{
    const struct rlimit none = {0, 0}, some = {0, 1};
    CHECK(setrlimit(RLIMIT_CORE, &none) == 0 && syscall(SYS_setrlimit, RLIMIT_FSIZE, &none) == 0);
    const int expected = setrlimit(RLIMIT_CORE, &some);
    CHECK(setrlimit(RLIMIT_FSIZE, &some) == expected && (expected == 0 || errno == EPERM));
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, 0}) != 0 && errno == EINVAL);
    CHECK(syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, 1, 0) != 0 && errno == EFAULT);
}

int main(void)
{
    const int fd = make_file("limited", 0);
    signal(SIGXFSZ, SIG_IGN);
    lower(RLIMIT_FSIZE, FILE_BYTES, FILE_BYTES);
    CHECK(write(fd, (char[PAGE]){0}, PAGE) == FILE_BYTES && write(fd, "", 1) < 0 && errno == EFBIG);
    *(volatile char *)map(2 * (size_t)MIB, PROT_READ | PROT_WRITE, MAP_SHARED, -1) = 1;
    lower(RLIMIT_AS, ADDRESS_BYTES / 2, ADDRESS_BYTES);
    const size_t left = fill_addresses();
    for (int i = 0; i < 1000; i++) /* so that it gets the stub */
        getppid();
    CHECK(left > 0 && fill_addresses() == left);
    lower(RLIMIT_AS, ADDRESS_BYTES, ADDRESS_BYTES);
    lower(RLIMIT_DATA, MIB, MIB);
    lower(RLIMIT_NOFILE, 0, 0);
    CHECK(dup(fd) < 0 && status_of(start_child(check_inherited)) == 0);
    check_raising();
    work(10);
    return 0;
}
