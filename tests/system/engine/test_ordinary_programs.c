/* Programs of every kind behave as they do natively and are analysed whole, with cpuid trapped and
 * not, and from a recording. Those that need more packages or more time run only if an argument
 * matches them. */
#include "tests/support/command.h"

#include <stdio.h>
#include <string.h>

/* In both scripts, $0 is the folder of the sources. */
static const struct sample {
    const char *name;
    bool is_quick;
    const char *script, *preparation;
} samples[] = {
    {"pipeline", true, "bash -c 'seq 200000 | sort -r | tee >(wc -l >&2) | head -3; yes | head -1'",
     ""},
    {"gcc", true, "gcc -O2 -w -o sorting $0/../programs/stepped/sorting.c \n./sorting; echo $?",
     ""},
    {"make", true, "sh $0/project.sh", ""},
    {"git", true, "sh $0/history.sh", ""},
    {"python", true, "/usr/bin/python3 $0/threaded.py", ""},
    {"xz", true, "xz -T2 -1 --block-size=300KiB -c numbers | cksum", "seq 500000 >numbers"},
    {"sqlite", true, "sh $0/wal.sh", ""},
    {"loopback", true, "/usr/bin/python3 $0/loopback.py", ""},
    {"luajit", true, "luajit $0/traces.lua", ""},
    {"node", false, "node $0/hot.js", ""},
    {"java", false, "java Hot", "javac -d . $0/Hot.java"},
    {"go", false, "./routines", "GOCACHE=$PWD/cache go build $0/routines.go"},
    {"rust", false, "./channels", "rustc -O $0/channels.rs"},
    {"fortran", false, "ulimit -s $(ulimit -H -s); OMP_NUM_THREADS=2 ./stencil",
     "gfortran -O2 -fopenmp -o stencil $0/stencil.f90"},
    {"openssl", false,
     "openssl speed -seconds 1 -bytes 1024 sha256 rsa512 | grep -c '^sha256\\|^rsa '", ""},
};

#define SOURCES (SOURCE_DIRECTORY "/tests/ordinary")

static void test_sample(void **state)
{
    const struct sample *sample = *state;
    const char *const *command = WORDS("sh", "-c", sample->script, SOURCES);
    run_script(sample->preparation, SOURCES);
    struct outcome native = run(command);
    assert_exit_status(&native, 0);
    const char *const settings[] = {"", "-no_cpuid_trap -spmsec 10", "-direct"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        struct outcome outcome = run_icount(settings[i], command);
        assert_exact(&outcome);
        assert_same_behaviour(&outcome, &native);
    }
    struct outcome recorded = run_record("", command), replayed = run_replay("", "icount");
    assert_same_behaviour(&recorded, &native);
    assert_exact(&replayed);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[LENGTH(samples)];
    size_t count = 0;
    for (const struct sample *sample = samples; sample < samples + LENGTH(samples); sample++) {
        if (argc > 1 || sample->is_quick)
            tests[count++] = (struct CMUnitTest){
                .name = sample->name, .test_func = test_sample, .initial_state = (void *)sample};
    }
    return run_chosen_tests(tests, count, enter_scratch_directory, argc, argv);
}
