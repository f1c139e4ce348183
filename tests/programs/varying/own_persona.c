/* The personality that it sets is what it and its new images read in /proc, and it takes effect. */
#include "../program.h"

#include <sys/personality.h>

static void check_persona(unsigned long expected)
{
    char text[16] = "";
    CHECK(read(open("/proc/self/personality", O_RDONLY), text, sizeof text - 1) > 0);
    CHECK(strtoul(text, NULL, 16) == expected && personality(0xffffffff) == (int)expected);
}

static void run_in(uint8_t *memory)
{
    write_function(memory, 3, 7);
    CHECK(call_function(memory) == 7);
}

static void run_readable_memory(void)
{
    CHECK(personality(READ_IMPLIES_EXEC) >= 0);
    run_in(map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1));
    uint8_t *memory = map(PAGE, PROT_NONE, MAP_PRIVATE, -1);
    CHECK(mprotect(memory, PAGE, PROT_READ | PROT_WRITE) == 0);
    run_in(memory);
    run_in((uint8_t *)sbrk(2 * PAGE) + PAGE);
    work(5);
}

/* With a word, it shows where the new image lies. */
int main(int argc, char **argv)
{
    if (argc > 2) {
        check_persona(UNAME26);
        return argv[2][0] != '\0' && printf("%p\n", (void *)&main) < 0;
    }
    if (personality(READ_IMPLIES_EXEC) < 0)
        return 77;
    CHECK(status_of(start_child(run_readable_memory)) == 0);
    run_readable_memory();
    CHECK(personality(UNAME26) == READ_IMPLIES_EXEC);
    check_persona(UNAME26);
    execl("/proc/self/exe", argv[0], "executed", argc > 1 ? argv[1] : "", NULL);
    return 1;
}
