/* Random graphs of blocks leave the same registers, flags, memory and count in express code as when
 * run natively, whichever way they go and wherever they fault. */
#include "tests/unit/rig.h"

#include <stdlib.h>
#include <string.h>

enum {
    GRAPHS = 60,
    BLOCKS = 24,
    BLOCK_BYTES = 96,
    WARMING_ROUNDS = 30000,
    CHECKED_ROUNDS = 12,
    CHECKS = 6,
};

static unsigned short seed[3] = {5, 6, 7};

static unsigned random_below(unsigned limit)
{
    return (unsigned)nrand48(seed) % limit;
}

/* Blocks lie BLOCK_BYTES apart, and lead only to later ones. Then come a function, and the block
 * that ends a round. r15 counts rounds down, rbx is a random number, and r14 points into the data
 * until that count is r13. */
enum {
    FUNCTION = BLOCKS,
    LAST,
    END,
};

struct writer {
    uint8_t code[END * BLOCK_BYTES];
    size_t at;
};

static void put(struct writer *w, const char *bytes, size_t size)
{
    memcpy(w->code + w->at, bytes, size);
    w->at += size;
}

#define PUT(w, text) put(w, text, sizeof(text) - 1)

static void put_distance(struct writer *w, size_t place)
{
    int32_t distance = (int32_t)(place - (w->at + sizeof distance));
    put(w, (const char *)&distance, sizeof distance);
}

static void put_later_block(struct writer *w, size_t block)
{
    size_t later = block + 1 + random_below(5);
    put_distance(w, (later < BLOCKS ? later : LAST) * BLOCK_BYTES);
}

static void put_instruction(struct writer *w)
{
    switch (random_below(9)) {
    case 0:
        PUT(w, "\x48\x11\xd8"); /* adc rax, rbx */
        break;
    case 1:
        PUT(w, "\x0f\x9c\xc1\x48\x8d\x14\x51"); /* setl cl; lea rdx, [rcx + 2*rdx] */
        break;
    case 2:
        PUT(w, "\x48\xff\xc6"); /* inc rsi */
        break;
    case 3:
        PUT(w, "\x4c\x39\xdb"); /* cmp rbx, r11 */
        break;
    case 4:
        PUT(w, "\x49\x89\x06"); /* mov [r14], rax */
        break;
    case 5:
        PUT(w, "\x4c\x01\x15"); /* add [rip + data], r10 */
        put_distance(w, RIG_CODE_BYTES + 64);
        break;
    case 6:
        PUT(w, "\x4d\x8d\x1c\x1b"); /* lea r11, [r11 + rbx] */
        break;
    default:
        PUT(w, "\x48\xd1\xcb\xf6\xc3"); /* ror rbx, 1; test bl, some bits */
        w->code[w->at++] = (uint8_t)((1 << random_below(8)) - 1);
    }
}

static void put_transfer(struct writer *w, size_t block)
{
    switch (random_below(8)) {
    case 0:
        PUT(w, "\xe8"); /* call */
        put_distance(w, (size_t)FUNCTION * BLOCK_BYTES);
        break;
    case 1:
        PUT(w, "\x48\x8d\x3d"); /* lea rdi, [function]; call rdi */
        put_distance(w, (size_t)FUNCTION * BLOCK_BYTES);
        PUT(w, "\xff\xd7");
        break;
    case 2:
        PUT(w, "\x48\x8d\x3d"); /* lea rdi, [later]; jmp rdi */
        put_later_block(w, block);
        PUT(w, "\xff\xe7");
        break;
    case 3:
        PUT(w, "\xe3\x00"); /* jrcxz, whose block takes no part */
        break;
    default:
        put(w, (const char[]){0x0f, (char)(0x80 + random_below(16))}, 2);
        put_later_block(w, block);
    }
}

static void make_graph(struct writer *w)
{
    for (size_t block = 0; block <= FUNCTION; block++) {
        w->at = block * BLOCK_BYTES;
        for (unsigned part = random_below(3); part > 0; part--) {
            for (unsigned i = random_below(4); i > 0; i--)
                put_instruction(w);
            if (block != FUNCTION)
                put_transfer(w, block);
        }
        w->code[w->at++] = block == FUNCTION ? 0xc3 : 0xe9;
        put_later_block(w, block);
    }
    w->at = (size_t)LAST * BLOCK_BYTES;
    PUT(w, "\x48\x69\xdb\x6d\x4e\xc6\x41\x4c\x01\xfb"); /* imul rbx, rbx, a prime; add rbx, r15 */
    PUT(w, "\x4d\x39\xef\x4d\x0f\x44\xf7");             /* cmp r15, r13; cmove r14, r15 */
    PUT(w, "\x49\x83\xef\x01\x0f\x85");                 /* sub r15, 1; jnz the first block */
    put_distance(w, 0);
}

static struct machine make_start(guest_addr base, uint64_t rounds, uint64_t faulting_round)
{
    struct machine start;
    rig_randomise(&start, seed);
    start.registers.gpr[R15] = rounds;
    start.registers.gpr[R14] = base + RIG_CODE_BYTES;
    start.registers.gpr[R13] = faulting_round;
    return start;
}

static void check_graphs(guest_addr base)
{
    unsigned faults = 0;
    for (unsigned graph = 0; graph < GRAPHS; graph++) {
        struct writer w = {0};
        make_graph(&w);
        rig_load(base, w.code, w.at, false);
        uint64_t builds = rig_counters.express_builds;
        struct machine start = make_start(base, 1, 0);
        if (graph % 3 == 0) /* this empties the cache; otherwise the old blocks are dropped */
            rig_check(&start, true);
        for (int run = 0; run < 2; run++) {
            start = make_start(base, WARMING_ROUNDS, 0);
            rig_run_translated(&start, false);
        }
        for (unsigned i = 0; i < CHECKS; i++) {
            start = make_start(base, CHECKED_ROUNDS, i % 2 * random_below(CHECKED_ROUNDS));
            faults += rig_check(&start, false).signal != 0;
        }
        assert_true(rig_counters.express_builds > builds);
    }
    assert_true(faults > GRAPHS / 2);
}

static void test_far_from_the_cache(void **state)
{
    (void)state;
    check_graphs(RIG_HIGH);
}

static void test_at_low_addresses(void **state)
{
    (void)state;
    check_graphs(RIG_LOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_far_from_the_cache),
        cmocka_unit_test(test_at_low_addresses),
    };
    return cmocka_run_group_tests(tests, rig_set_up, NULL) != 0;
}
