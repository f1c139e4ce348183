/* A child's end, whose signal is ignored, does not interrupt epoll_wait or sigtimedwait. */
#include "../program.h"

#include <sys/epoll.h>

static void end_soon(void)
{
    usleep(10000);
}

int main(void)
{
    struct epoll_event event;
    start_child(end_soon);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 100) == 0);
    sigset_t none;
    sigemptyset(&none);
    start_child(end_soon);
    CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, 100000000}) == -1 && errno == EAGAIN);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
