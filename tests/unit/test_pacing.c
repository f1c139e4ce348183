#include "master/os/host.h"
#include "master/schedule/pacing.h"
#include "slice/contract/machine.h"
#include "tests/support/testing.h"

static uint64_t slice_after(uint64_t run_ns, uint64_t copying_ns)
{
    struct pacing pacing = {.lanes = 8, .memory_bytes = GIB};
    while (pacing.native_ns < run_ns)
        pacing_note_interval(&pacing, pacing_slice_ns(&pacing), MILLISECOND_NS, copying_ns);
    return pacing_slice_ns(&pacing);
}

static void test_slices_start_short_and_grow(void **state)
{
    (void)state;
    assert_true(slice_after(0, MILLISECOND_NS) <= 10 * MILLISECOND_NS);
    /* A boundary costs 5.5 ms, and sqrt(4 * 5.5 ms * 2 s) is 210 ms. The last slice overshoots. */
    assert_in_range(slice_after(2 * SECOND_NS, MILLISECOND_NS), 209 * MILLISECOND_NS,
                    221 * MILLISECOND_NS);
    assert_true(slice_after(60 * SECOND_NS, MILLISECOND_NS) >
                slice_after(2 * SECOND_NS, MILLISECOND_NS));
    assert_true(slice_after(60 * SECOND_NS, 100 * MILLISECOND_NS) >
                slice_after(60 * SECOND_NS, MILLISECOND_NS));
    assert_true(slice_after(36000 * SECOND_NS, MILLISECOND_NS) < 2 * SECOND_NS);
}

static void test_slow_tool_gets_shorter_slices(void **state)
{
    (void)state;
    struct pacing light = {.lanes = 2, .native_ns = SECOND_NS, .snapshot_ns = MILLISECOND_NS};
    struct pacing heavy = light;
    pacing_note_slice(&light,
                      (struct slice_times){SECOND_NS, SECOND_NS, 0, SECOND_NS, false, true, 0});
    pacing_note_slice(
        &heavy, (struct slice_times){SECOND_NS, 10 * SECOND_NS, 0, 10 * SECOND_NS, false, true, 0});
    assert_true(2 * pacing_slice_ns(&heavy) < pacing_slice_ns(&light));
}

static void test_only_a_light_tool_counts_as_it_goes(void **state)
{
    (void)state;
    struct pacing pacing = {.lanes = 2};
    assert_true(pacing_may_skip_counting(&pacing));
    struct slice_times slice = {.native_ns = SECOND_NS,
                                .user_ns = 10 * SECOND_NS,
                                .has_tool = true,
                                .translation_ns = 8 * SECOND_NS};
    pacing_note_slice(&pacing, slice);
    assert_true(pacing_may_skip_counting(&pacing));
    slice.translation_ns = 0;
    pacing_note_slice(&pacing, slice);
    assert_false(pacing_may_skip_counting(&pacing));
    pacing.lanes = 1; /* where nothing could run beside it */
    assert_true(pacing_may_skip_counting(&pacing));
}

static void test_few_lanes_get_longer_slices(void **state)
{
    (void)state;
    struct pacing few = {.lanes = 2, .native_ns = SECOND_NS, .snapshot_ns = MILLISECOND_NS};
    struct pacing many = few;
    many.lanes = 8;
    assert_true(2 * pacing_slice_ns(&few) > 3 * pacing_slice_ns(&many));
}

static void test_reviews_grow_rare_unless_memory_is_short(void **state)
{
    (void)state;
    struct pacing young = {.lanes = 2}, old = {.lanes = 2, .native_ns = 100 * SECOND_NS};
    assert_int_equal(pacing_review_ns(&young, GIB), 10 * MILLISECOND_NS);
    assert_int_equal(pacing_review_ns(&old, GIB), 50 * MILLISECOND_NS);
    assert_int_equal(pacing_review_ns(&old, MIB), 10 * MILLISECOND_NS);
}

static void test_journals_grow_with_the_run_and_a_boundarys_cost(void **state)
{
    (void)state;
    struct pacing pacing = {.lanes = 2, .snapshot_ns = MILLISECOND_NS};
    assert_int_equal(pacing_journal_bytes(&pacing), 6 * MIB);
    pacing.journal_bytes = GIB;
    assert_in_range(pacing_journal_bytes(&pacing), 30 * MIB, 40 * MIB);
    pacing.copying_ns = SECOND_NS;
    assert_int_equal(pacing_journal_bytes(&pacing), 256 * MIB);
}

static void test_master_waits_for_lanes_and_memory(void **state)
{
    (void)state;
    struct pacing pacing = {.lanes = 2, .memory_bytes = GIB};
    assert_true(pacing_admits_master(
        &pacing, (struct backlog){1, 3, 100 * MIB, 0, .puts_off_counting = false}));
    assert_false(pacing_admits_master(
        &pacing, (struct backlog){3, 5, 100 * MIB, 0, .puts_off_counting = false}));
    assert_false(pacing_admits_master(
        &pacing, (struct backlog){0, 100, 100 * MIB, 0, .puts_off_counting = false}));
    assert_false(pacing_admits_master(
        &pacing, (struct backlog){0, 1, GIB - MIB, 0, .puts_off_counting = false}));
    assert_true(pacing_admits_master(
        &pacing, (struct backlog){0, 0, 2 * GIB, 0, .puts_off_counting = false}));
    assert_true(pacing_admits_master(
        &pacing, (struct backlog){3, 5, 100 * MIB, 0, .puts_off_counting = true}));
    assert_false(pacing_admits_master(
        &pacing, (struct backlog){9, 10, 100 * MIB, 0, .puts_off_counting = true}));
    assert_true(pacing_admits_master(&pacing, (struct backlog){0, 1, .running = 1, true}));
    assert_false(pacing_admits_master(&pacing, (struct backlog){0, 2, .running = 2, true}));
    pacing.debugged_lanes = 8;
    assert_true(
        pacing_admits_master(&pacing, (struct backlog){0, 9, MIB, 9, .puts_off_counting = false}));
    assert_false(pacing_admits_master(
        &pacing, (struct backlog){0, 10, MIB, 10, .puts_off_counting = false}));
}

static void test_slices_shrink_towards_a_window(void **state)
{
    (void)state;
    struct pacing pacing = {.lanes = 2};
    pacing_note_interval(&pacing, 100 * SECOND_NS, MILLISECOND_NS, MILLISECOND_NS);
    uint64_t usual = pacing_slice_ns(&pacing);
    assert_int_equal(pacing_approach_ns(&pacing, 10 * (double)usual, usual), usual);
    assert_in_range(pacing_approach_ns(&pacing, (double)usual, 0), usual / 4, usual - 1);
    assert_in_range(pacing_approach_ns(&pacing, (double)usual, usual), 1, usual / 10);
}

static void test_net_spares_a_slow_master_and_its_traps(void **state)
{
    (void)state;
    assert_true(pacing_explains_master(4 * SECOND_NS, SECOND_NS, 0));
    assert_true(pacing_explains_master(30 * MILLISECOND_NS, 0, 0));
    assert_true(pacing_explains_master(SECOND_NS, 10 * MILLISECOND_NS, 20000));
    assert_false(pacing_explains_master(SECOND_NS, 10 * MILLISECOND_NS, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slices_shrink_towards_a_window),
        cmocka_unit_test(test_net_spares_a_slow_master_and_its_traps),
        cmocka_unit_test(test_slices_start_short_and_grow),
        cmocka_unit_test(test_slow_tool_gets_shorter_slices),
        cmocka_unit_test(test_only_a_light_tool_counts_as_it_goes),
        cmocka_unit_test(test_few_lanes_get_longer_slices),
        cmocka_unit_test(test_reviews_grow_rare_unless_memory_is_short),
        cmocka_unit_test(test_journals_grow_with_the_run_and_a_boundarys_cost),
        cmocka_unit_test(test_master_waits_for_lanes_and_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
