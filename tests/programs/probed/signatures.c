/* Calls functions with arguments of every kind, and prints what they return. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define APART __attribute__((noinline, visibility("default")))

static volatile long zero;

/* Those that call libc have callers which keep to the ABI. The others' callers need not. */
static void call_libc(void)
{
    if (zero != 0)
        getppid();
}

long sum8(long a, long b, long c, long d, long e, long f, long g, long h);
long difference(long a, long b);
double scale(int times, double value, float more);
double halve(double value);
long sum_of(int count, ...);
int untouched(int value);

APART long sum8(long a, long b, long c, long d, long e, long f, long g, long h)
{
    call_libc();
    return a + b + c + d + e + f + g + h;
}

APART long difference(long a, long b)
{
    call_libc();
    return a - b;
}

APART double scale(int times, double value, float more)
{
    call_libc();
    return times * value + more;
}

APART double halve(double value)
{
    return value / 2 + (double)zero;
}

APART long sum_of(int count, ...)
{
    va_list list;
    va_start(list, count);
    long sum = 0;
    while (count-- > 0)
        sum += va_arg(list, long); /* NOLINT(clang-analyzer-valist.Uninitialized): it is started */
    va_end(list);
    return sum;
}

APART int untouched(int value)
{
    return value + (int)zero;
}

int main(void)
{
    long z = zero;
    errno = EDOM;
    long sum = sum8(z + 1, z + 2, z + 3, z + 4, z + 5, z + 6, z + 7, z + 8);
    printf("%s %ld ", errno == EDOM ? "kept" : "lost", sum);
    printf("%ld ", difference(z + 10, z + 3));
    printf("%g ", scale((int)z + 3, (double)z + 1.5, (float)z + 0.25F));
    printf("%g ", halve((double)z + 5));
    printf("%ld ", sum_of((int)z + 9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L));
    printf("%d\n", untouched((int)z + 4));
    return 0;
}
