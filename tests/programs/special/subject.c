/* What the test tools look at. They know its functions, and what it passes them. */
#include "../program.h"

enum {
    CALLS = 1000,
};

long weigh(long a, long b, long c, long d, long e, long f, const char *word, long h);
void specimen(long *place, long amount);

long ledger[4];

__attribute__((noinline)) long weigh(long a, long b, long c, long d, long e, long f,
                                     const char *word, long h)
{
    ledger[a % 4] += b + c + d + e + f + word[0];
    return 2 * a + h;
}

__asm__(".text; .globl specimen; .type specimen, @function\n"
        "specimen: add %rsi, 8(%rdi); ret; .size specimen, . - specimen");

int main(void)
{
    /* A word that ends where the mapping does. */
    char *pages = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    CHECK(munmap(pages + PAGE, PAGE) == 0);
    const char *word = memcpy(pages + PAGE - 6, "hello", 6);
    long (*volatile call)(long, long, long, long, long, long, const char *, long) = weigh;
    for (long i = 0; i < CALLS; i++) {
        CHECK(call(i, 1, 2, 3, 4, 5, word, 7) == 2 * i + 7);
        specimen(ledger, i);
        if (i % 100 == 0) {
            work(i == 500 ? 40 : 2);       /* once for so long that a timer must stop it */
            CHECK(syscall(1000, i) == -1); /* no such call, and so a cut */
            CHECK(write(STDOUT_FILENO, "tick\n", 5) == 5);
        }
    }
    return 0;
}
