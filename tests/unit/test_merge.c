#include "merge/order.h"
#include "tests/support/testing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void test_any_arrival_order_is_merged_in_slice_order(void **state)
{
    (void)state;
    enum {
        SLICES = 200
    };
    unsigned short seed[3] = {7};
    uint64_t arrivals[SLICES];
    for (size_t i = 0; i < SLICES; i++) {
        size_t other = (size_t)nrand48(seed) % (i + 1);
        arrivals[i] = other < i ? arrivals[other] : i;
        arrivals[other] = i;
    }
    struct order order = {0};
    struct result result;
    bool arrived[SLICES + 1] = {false};
    uint64_t merged = 0;
    for (size_t i = 0; i < SLICES; i++) {
        order_add(&order, (struct result){arrivals[i], arrivals[i], -1});
        arrived[arrivals[i]] = true;
        while (order_take(&order, &result))
            assert_int_equal(result.first, merged++);
        assert_false(arrived[merged]); /* nothing waits longer than it must */
    }
    assert_int_equal(merged, SLICES);
}

static void test_overrun_results_are_dropped(void **state)
{
    (void)state;
    struct order order = {0};
    struct result result;
    int overrun = open("/dev/null", O_RDONLY);
    order_add(&order, (struct result){1, 1, overrun});
    order_add(&order, (struct result){3, 3, -1});
    assert_false(order_take(&order, &result));
    order_add(&order, (struct result){0, 2, -1});
    assert_true(order_take(&order, &result) && result.first == 0);
    assert_true(order_take(&order, &result) && result.first == 3);
    assert_false(order_take(&order, &result));
    assert_int_equal(close(overrun), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_arrival_order_is_merged_in_slice_order),
        cmocka_unit_test(test_overrun_results_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
