/* Each search of a set by vectors that this processor has does what the plain one does. */
#include "tests/support/testing.h"
#include "tools/cachesim/model/sets.h"

#include <stdlib.h>

enum {
    MOST_WAYS = 36,
    ACCESSES = 2000,
};

/* Some differ only in their high halves, and there are a few more than a set can hold. */
static uint64_t pick_line(unsigned short seed[3], uint32_t ways)
{
    uint64_t number = (uint64_t)nrand48(seed) % (ways + 3);
    return (number % 2 + 1) << 40 | number / 2;
}

static void compare_touchers(enum vectors vectors, uint32_t ways)
{
    unsigned short seed[3] = {(unsigned short)ways};
    uint64_t expected[MOST_WAYS] = {0}, set[MOST_WAYS] = {0};
    for (int i = 0; i < ACCESSES; i++) {
        uint64_t tag = pick_line(seed, ways);
        assert_int_equal(set_choose_toucher(ways, vectors)(set, ways, tag),
                         set_choose_toucher(ways, VECTORS_NONE)(expected, ways, tag));
        assert_memory_equal(set, expected, sizeof set);
    }
}

static void test_vectors_agree_with_plain_search(void **state)
{
    (void)state;
    if (set_widest_vectors() == VECTORS_NONE)
        skip();
    for (enum vectors vectors = VECTORS_AVX2; vectors <= set_widest_vectors(); vectors++) {
        for (uint32_t ways = 1; ways <= MOST_WAYS; ways++)
            compare_touchers(vectors, ways);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_vectors_agree_with_plain_search)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
