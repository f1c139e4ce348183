/* A block is first cut short where a writable page begins. That page is then sealed, and the block
 * gets hot. */
#include "../program.h"

enum {
    ROUNDS = 3,
    CALLS = 5000000,
};

long calls;
extern char next_page[];
void count_twice(void);

__asm__(".text; .balign 4096; .skip 4096 - 7\n"
        "count_twice: incq calls(%rip)\n"
        "next_page: incq calls(%rip); ret; .balign 4096");

static void do_nothing(int number)
{
    (void)number;
}

int main(void)
{
    signal(SIGUSR1, do_nothing);
    CHECK(mprotect(next_page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    count_twice();
    CHECK(mprotect(next_page, PAGE, PROT_READ | PROT_EXEC) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CALLS; i++)
            count_twice();
        raise(SIGUSR1);
    }
    CHECK(calls == 2 + 2 * ROUNDS * CALLS);
    return 0;
}
