/* Stock programs on small inputs: sliced runs behave natively and give the serial count. */
#include "tests/support/command.h"

#include <stdio.h>

#define QUERY                                                                           \
    "with recursive r(i) as (select 1 union all select i + 1 from r where i < 200000) " \
    "select count(*), sum(i * i % 1009) from r group by i % 3"

/* The interpreters' loops are those in which registers and the top of the stack repeat. */
static const char *const *const commands[] = {
    WORDS("bzip2", "-9", "-c", "numbers"),
    WORDS("xz", "-1", "-T1", "-c", "numbers"),
    WORDS("sqlite3", ":memory:", QUERY),
    WORDS("perl", "-e", "my $i = 0; $i++ while $i < 3000000; print $i"),
    WORDS("lua5.4", "-e", "local n = 0 for i = 1, 20000000 do n = n + 1 end print(n)"),
    WORDS("/usr/bin/python3", "-S", "-c", "i = 0\nwhile i < 1500000: i += 1\nprint(i)"),
};

static void test_real_program(void **state)
{
    const char *const *command = *state;
    struct outcome native = run(command);
    assert_exit_status(&native, 0);
    struct outcome serial = run_icount("-repeatable -sp 0", command);
    assert_exact(&serial);
    const char *const settings[] = {"-repeatable -spmsec 3 -spmp 4", "-repeatable",
                                    "-repeatable -direct"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome sliced = run_icount(settings[i], command);
        assert_exact(&sliced);
        assert_same_behaviour(&sliced, &native);
        assert_int_equal(number_in(sliced.report, "instructions"),
                         number_in(serial.report, "instructions"));
        assert_true(i > 0 || signatures_verified(&sliced) > 0);
    }
}

static int prepare_inputs(void **state)
{
    FILE *numbers = enter_scratch_directory(state) == 0 ? fopen("numbers", "w") : NULL;
    if (numbers == NULL)
        return 1;
    for (unsigned i = 0; i < 150000; i++)
        fprintf(numbers, "%u\n", i * i);
    return fclose(numbers);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[LENGTH(commands)];
    for (size_t i = 0; i < LENGTH(commands); i++)
        tests[i] = (struct CMUnitTest){.name = commands[i][0],
                                       .test_func = test_real_program,
                                       .initial_state = (void *)commands[i]};
    return run_chosen_tests(tests, LENGTH(tests), prepare_inputs, argc, argv);
}
