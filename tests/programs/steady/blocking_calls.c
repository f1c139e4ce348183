/* Timer stops never interrupt a call: epoll_wait would show it as EINTR. */
#include "../program.h"

#include <sys/epoll.h>

int main(void)
{
    int poller = epoll_create1(0);
    struct epoll_event event;
    for (unsigned round = 0; round < 200; round++) {
        for (unsigned i = 0; i < 200000 + 9973 * (round % 97); i++)
            __asm__ volatile("");
        CHECK(epoll_wait(poller, &event, 1, 1) == 0);
    }
    return 0;
}
