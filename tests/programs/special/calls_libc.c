/* Calls IFUNCs of libc, and functions that leave by a tail call. For each it prints the entries and
 * returns between `main` and `finish`, and the sum of the results. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    ROUNDS = 100000,
};

static void *volatile nothing;
static volatile size_t size = 100;

/* Or the compiler would know the result, and perhaps leave the call out. */
static uint64_t hide(const void *result)
{
    __asm__ volatile("" : "+r"(result) : : "memory");
    return (uint64_t)result;
}

void finish(const uint64_t *sums);

__attribute__((noinline)) void finish(const uint64_t *sums)
{
    const char *const names[] = {"realloc", "memmove", "memcpy", "strlen", "aligned_alloc"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        printf("%s %d %d %" PRIu64 "\n", names[i], ROUNDS, ROUNDS, sums[i]);
}

/* Under their own names, so that neither the compiler nor a header puts others in their place. */
void *copy(void *to, const void *from, size_t count) __asm__("memcpy");
void *copy_and_advance(void *to, const void *from, size_t count) __asm__("mempcpy");
void *move(void *to, const void *from, size_t count) __asm__("memmove");

int main(void)
{
    static char text[200] = "text";
    uint64_t sums[5] = {0};
    for (int i = 0; i < ROUNDS; i++) {
        char *block = (char *)hide(realloc(nothing, size));
        sums[0] += (uint64_t)block;
        sums[1] += hide(move(block + 1, text, size - 1));
        hide(copy_and_advance(block, text, size));
        sums[2] += hide(copy(block, text, size));
        sums[3] += strlen(block);
        free(block);
        block = (char *)hide(aligned_alloc(64, 128));
        sums[4] += (uint64_t)block;
        free(block);
    }
    for (int i = 0; i < 3; i++)
        time(NULL);
    finish(sums);
}
