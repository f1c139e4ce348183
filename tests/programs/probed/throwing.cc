/* Throws through a function that may be probed. */
#include <cstdio>
#include <stdexcept>

extern "C" __attribute__((noinline)) int may_throw(int value)
{
    if (value % 2 != 0)
        throw std::runtime_error("odd");
    return value;
}

int main(int argc, char **)
{
    for (int value = argc; value < argc + 4; value++) {
        try {
            printf("%d ", may_throw(value));
        } catch (const std::exception &error) {
            printf("%s ", error.what());
        }
    }
}
