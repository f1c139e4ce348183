/* No other process can read this memory, so a slice would find zeros there. */
#include "../program.h"

#include <sys/syscall.h>

int main(void)
{
    int fd = (int)syscall(SYS_memfd_secret, 0);
    if (fd < 0)
        return 77;
    CHECK(ftruncate(fd, PAGE) == 0);
    volatile int *secret = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    *secret = 41;
    work(10);
    printf("%d\n", *secret);
    return 0;
}
