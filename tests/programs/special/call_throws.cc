/* Throws through destructors, and then works in the handler's function with no call. */
#include <stdexcept>

static volatile int sink;

struct Guard {
    ~Guard()
    {
        sink = 0;
    }
};

/* NOLINTNEXTLINE(misc-no-recursion): that is the point */
extern "C" __attribute__((noinline)) void thrower(int depth)
{
    const Guard guard;
    if (depth == 0 && sink == 0)
        throw std::runtime_error("thrown");
    if (depth > 0)
        thrower(depth - 1);
}

extern "C" __attribute__((noinline)) void catcher()
{
    try {
        thrower(5);
    } catch (const std::exception &) {
        sink = 0;
    }
    for (int i = 0; i < 1000000; i++)
        __asm__ volatile("");
}

int main()
{
    for (int i = 0; i < 30; i++)
        catcher();
}
