/* allocator N: does nothing but N calls each of malloc and free. */
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        void *volatile block = malloc(32);
        free(block);
    }
    return 0;
}
