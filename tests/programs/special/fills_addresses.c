/* Maps all but so many MiB of what `ulimit -v` allows, and works. Usage: MIB */
#include "../program.h"

#include <sys/resource.h>

int main(int argc, char **argv)
{
    struct rlimit limit;
    CHECK(argc == 2 && getrlimit(RLIMIT_AS, &limit) == 0);
    const size_t size = limit.rlim_cur - (strtoul(argv[1], NULL, 10) << 20);
    work(5);
    volatile char *memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, -1);
    for (size_t i = 0; i < 20; i++) {
        memory[size / 20 * i] = 1;
        work(1);
    }
    puts("done");
    return 0;
}
