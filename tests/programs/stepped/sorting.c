/* Short enough to single-step. It is built statically, with glibc and with musl. */
#include "../program.h"

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

int main(void)
{
    char words[24][16];
    for (unsigned i = 0; i < 24; i++)
        snprintf(words[i], sizeof words[i], "%x", i * 2654435761U);
    qsort(words, 24, sizeof words[0], compare);
    char *text = calloc(1, 300000);
    memset(text, 'x', 9000);
    printf("%s %s %zu %.2f\n", words[0], words[23], strlen(text), strtod("2.5e3", NULL));
    free(text);
    return 3;
}
