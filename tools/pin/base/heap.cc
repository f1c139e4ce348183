/* Under Pin a tool's heap is fresh, and tools count on its zeros. A lane's has been used by the
 * engine. So the tool is linked to these in the place of the libraries', unless it has its own. */
#include <cstdlib>
#include <cstring>
#include <new>

/* From this size on, clearing would touch pages that the tool may never use; calloc spares those.
 */
constexpr size_t LARGE_BYTES = 1 << 20;

/* `allocate` is the library's own form that does not throw, and so matches its delete. */
static void *make_zeros(size_t size, void *(*allocate)(size_t, const std::nothrow_t &))
{
    void *memory = size < LARGE_BYTES ? allocate(size, std::nothrow) : calloc(size, 1);
    if (memory == nullptr)
        throw std::bad_alloc();
    return size < LARGE_BYTES ? memset(memory, 0, size) : memory;
}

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
    return make_zeros(size, operator new);
}

void *in_place_of_array_new(size_t size)
{
    return make_zeros(size, operator new[]);
}
}
