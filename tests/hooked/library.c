/* IFUNCs, and a name with two versions. */
#include <stdint.h>

typedef uint64_t function(uint64_t);

static inline void dawdle(void)
{
    for (int left = 3000; left > 0; left--)
        __asm__ volatile("");
}

#define DEFINE(name, amount)  \
    uint64_t name(uint64_t x) \
    {                         \
        dawdle();             \
        return x + (amount);  \
    }

function in_library, old_version, new_version;
DEFINE(in_library, 20)
static DEFINE(common_choice, 30) static DEFINE(sought_choice, 40) static DEFINE(helped_choice, 50)

    static function *resolve_twin(void)
{
    return common_choice;
}

static function *resolve_other_twin(void)
{
    __asm__ volatile("nop"); /* or the compiler makes the two resolvers one */
    return common_choice;
}

static function *resolve_sought(void)
{
    return sought_choice;
}

__attribute__((noinline)) static function *help_resolve(function *choice)
{
    __asm__ volatile("" : "+r"(choice));
    return choice;
}

/* It ends in a tail call. */
static function *resolve_helped(void)
{
    return help_resolve(helped_choice);
}

function h_twin __attribute__((ifunc("resolve_twin")));
function other_twin __attribute__((ifunc("resolve_other_twin")));
function h_sought __attribute__((ifunc("resolve_sought")));
function h_helped __attribute__((ifunc("resolve_helped")));

#ifdef SHARED
__asm__(".symver old_version, h_versioned@OLD; .symver new_version, h_versioned@@NEW");

__attribute__((noinline)) static DEFINE(newest, 60) function new_version
    __attribute__((alias("newest")));

/* For odd numbers it only wraps the new one. */
uint64_t old_version(uint64_t x)
{
    return x % 2 != 0 ? newest(x) + 1 : 70;
}
#endif
