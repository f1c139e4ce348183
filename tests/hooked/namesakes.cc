// Calls functions that share a name, and prints for each name its entries, its returns and the sum
// of its results. It is compiled twice, once with OTHER_FILE. Clones are named by hand, since
// compilers differ in which they make.
#include <cstdio>

#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((optnone, noinline))
#endif

enum {
    ROUNDS = 300,
};

static long dawdle(long result)
{
    for (int left = 20000; left > 0; left--)
        __asm__ volatile("");
    return result;
}

extern "C" {
long call_other_twice();

#ifdef OTHER_FILE
OPAQUE static long twice()
{
    return dawdle(2);
}

long call_other_twice()
{
    return twice();
}
}
#else
OPAQUE static long twice()
{
    return dawdle(1);
}

long only_clone() __asm__("only_cloned.constprop.0.isra.0");
long clone_of_cloned() __asm__("cloned.isra.0");
long part_of_cloned() __asm__("cloned.part.0");
long region_of_cloned() __asm__("cloned._omp_fn.0");
long looping_clone(long passes) __asm__("cloned.constprop.1");

__asm__(".pushsection .text; .type cloned.constprop.1, @function\n"
        "cloned.constprop.1: dec %rdi; jnz cloned.constprop.1; mov $7, %eax; ret\n"
        ".size cloned.constprop.1, . - cloned.constprop.1; .popsection");

// clang-format off
OPAQUE long only_clone()       { return dawdle(3); }
OPAQUE long part_of_cloned()   { return dawdle(4); }
OPAQUE long region_of_cloned() { return dawdle(0); }
OPAQUE long cloned()           { return region_of_cloned() + part_of_cloned(); }
OPAQUE long clone_of_cloned()  { return cloned() + 1; }

OPAQUE static long choice()    { return dawdle(30); }
long (*resolve())()            { return choice; }
}

namespace n
{
OPAQUE long f(int)    { return dawdle(10); }
OPAQUE long f(double) { return f(0); }
long f(char) __attribute__((ifunc("resolve")));
OPAQUE __attribute__((abi_tag("tag"))) long f(long) { return dawdle(20); }
OPAQUE long fine()    { return dawdle(1000); }

struct Thing {
    OPAQUE virtual ~Thing() { dawdle(0); }
};
} // namespace n
// clang-format on

int main()
{
    for (int round = 0; round < ROUNDS; round++) {
        long (*volatile pointer)() = only_clone;
        twice(), call_other_twice();
        only_clone(), pointer();
        clone_of_cloned(), looping_clone(100);
        n::f(0.0), n::f('a'), n::f(0L), n::fine();
        n::Thing *volatile thing = new n::Thing;
        delete thing;
    }
    printf("twice %d %d %d\n", 2 * ROUNDS, 2 * ROUNDS, (1 + 2) * ROUNDS);
    printf("only_cloned %d %d %d\n", 2 * ROUNDS, 2 * ROUNDS, (3 + 3) * ROUNDS);
    printf("cloned %d %d %d\n", 3 * ROUNDS, 3 * ROUNDS, (5 + 4 + 7) * ROUNDS);
    printf("n::f %d %d %d\n", 4 * ROUNDS, 4 * ROUNDS, (10 + 10 + 30 + 20) * ROUNDS);
}
#endif
