/* The README's slow program: `sum` is called along rows, and along columns. */
#include <stdio.h>

enum {
    DAYS = 2048,
    ITEMS = 2048,
};

int prices[DAYS][ITEMS], sales[DAYS][ITEMS];

long sum(const int *first, long step, long count), by_day(void), by_item(void);

__attribute__((noinline)) long sum(const int *first, long step, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += first[i * step];
    return total;
}

__attribute__((noinline)) long by_day(void)
{
    long total = 0;
    for (int day = 0; day < DAYS; day++)
        total += sum(prices[day], 1, ITEMS);
    return total;
}

__attribute__((noinline)) long by_item(void)
{
    long total = 0;
    for (int item = 0; item < ITEMS; item++)
        total += sum(&sales[0][0] + item, ITEMS, DAYS);
    return total;
}

int main(void)
{
    printf("%ld\n", by_day() + by_item());
    return 0;
}
