/* Under Pin a tool's heap is fresh, and tools count on its zeros. A lane's has been used by the
 * engine. So the tool is linked to these in the place of the libraries', unless it has its own. */
#include <cstdlib>
#include <new>

extern "C" {
__attribute__((weak)) void *in_place_of_malloc(size_t size) __asm__("malloc");
__attribute__((weak)) void *in_place_of_new(size_t size) __asm__("_Znwm");
__attribute__((weak)) void *in_place_of_array_new(size_t size) __asm__("_Znam");

void *in_place_of_malloc(size_t size)
{
    return calloc(size, 1);
}

void *in_place_of_new(size_t size)
{
    void *memory = calloc(size, 1);
    if (memory == nullptr)
        throw std::bad_alloc();
    return memory;
}

void *in_place_of_array_new(size_t size)
{
    return operator new(size);
}
}
