/* rewriter PASSES: rewrites every word of 1 GB that many times. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const size_t count = ((size_t)1 << 30) / sizeof(uint64_t);
    uint64_t *words = argc == 2 ? calloc(count, sizeof *words) : NULL;
    if (words == NULL)
        return EXIT_FAILURE;
    for (uint64_t pass = strtoull(argv[1], NULL, 10); pass > 0; pass--) {
        for (size_t i = 0; i < count; i++)
            words[i] += pass ^ i;
    }
    printf("%" PRIu64 "\n", words[count / 3]);
    free(words);
    return EXIT_SUCCESS;
}
