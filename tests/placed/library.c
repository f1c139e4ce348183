/* objects.c loads two copies of this in turn, at one address. */
#include <stdlib.h>

char variable[100] = {1}; /* so that the dynamic linker does not clear it */

void *make(size_t size);

void *make(size_t size)
{
    void *volatile block = malloc(size); /* in_library */
    return block;
}
