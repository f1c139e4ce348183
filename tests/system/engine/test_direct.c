/* Programs that go direct in mid-run, and what the result says of that. The tests that know their
 * counts run under -direct where they are. */
#include "tests/support/command.h"

#include <glib.h>
#include <string.h>
#include <sys/wait.h>

#define CONFINED PROGRAM("special/confined")

enum {
    EXIT_SKIP = 77,
};

struct fallback {
    const char *name, *program, *scenario;
    const char *cause;
    bool is_steady;
};

static const struct fallback fallbacks[] = {
    {"filter_allows_few_calls", CONFINED, "few_calls", "seccomp filter", true},
    {"filter_refuses_some_calls", CONFINED, "refusals", "seccomp filter", true},
    {"filter_kills", CONFINED, "offence", "seccomp filter", true},
    {"strict_mode_kills", CONFINED, "strict", "seccomp filter", true},
    {"filter_among_threads", PROGRAM("special/filter_in_thread"), NULL, "seccomp filter", false},
    {"counter_in_sandbox", CONFINED, "counter", "seccomp filter", true},
    {"landlock", CONFINED, "landlock", "enters a sandbox", true},
    {"subreaper", CONFINED, "orphans", "adopts orphans", true},
    {"namespaces", CONFINED, "namespaces", "changes its namespaces", true},
    {"ipc_namespace", CONFINED, "ipc", "changes its namespaces", true},
    {"soft_limit_on_memory", CONFINED, "limit", "adopts orphans", true},
    {"chroot", CONFINED, "root", "or its root", true},
    {"other_user", CONFINED, "user", "becomes another user", true},
    {"limits_of_another_user", CONFINED, "limits_of_user", "becomes another user", true},
    {"no_writable_code", CONFINED, "mdwe", "writable and executable", true},
    {"secret_memory", PROGRAM("special/secret_memory"), NULL, "secret memory", true},
    {"child_in_same_memory", CONFINED, "clone", "shares all its memory", true},
    {"sharer_goes_along", CONFINED, "sharer", "shares memory with a process", false},
};

static bool has_stretch(const struct outcome *outcome, const char *cause)
{
    size_t index;
    const json_t *stretch;
    json_array_foreach (json_object_get(outcome->report, "direct_stretches"), index, stretch) {
        if (strstr(text_in(stretch, "cause"), cause) != NULL)
            return true;
    }
    return false;
}

static bool is_direct(const struct outcome *outcome, size_t slice)
{
    const json_t *entry = json_array_get(json_object_get(outcome->stats, "timeline"), slice);
    assert_non_null(entry);
    return json_object_get(entry, "direct") != NULL;
}

static void test_fallback(void **state)
{
    const struct fallback *fallback = *state;
    const char *const *program = WORDS(fallback->program, fallback->scenario);
    const char *const settings[] = {"", "-sp 0", "-spmsec 1 -spmp 1", "-skip 1"};
    const struct outcome native = run(program);
    if (native.status == W_EXITCODE(EXIT_SKIP, 0))
        skip();
    const struct outcome direct = run_icount("-direct", program);
    assert_same_behaviour(&direct, &native);
    assert_exact(&direct);
    for (size_t i = 0; i < LENGTH(settings); i++) {
        const struct outcome outcome = run_icount(settings[i], program);
        assert_same_behaviour(&outcome, &native);
        assert_exact(&outcome);
        assert_false(is_direct(&outcome, 0));
        assert_true(has_stretch(&outcome, fallback->cause));
        assert_says(&outcome, fallback->cause);
        const int64_t skipped =
            g_str_has_prefix(settings[i], "-skip")
                ? (int64_t)json_array_size(json_object_get(outcome.stats, "processes"))
                : 0;
        if (fallback->is_steady)
            assert_int_equal(number_in(outcome.report, "instructions") + skipped,
                             number_in(direct.report, "instructions"));
    }
}

static void test_failed_call_leaves_the_program_in_slices(void **state)
{
    (void)state;
    const struct outcome outcome = run_icount("", WORDS(CONFINED, "failure"));
    const struct outcome direct = run_icount("-direct", WORDS(CONFINED, "failure"));
    assert_false(is_direct(&outcome, (size_t)number_in(outcome.stats, "slices") - 1));
    assert_true(has_stretch(&direct, "-direct"));
    assert_same_report(&outcome, &direct);
}

static void test_record_names_what_it_cannot_hold(void **state)
{
    (void)state;
    const struct outcome recorded = run_record("", WORDS(CONFINED, "refusals"));
    assert_not_whole(&recorded, "installs a seccomp filter");
    assert_string_equal(recorded.output, "executed\ndone\n");
    const struct outcome replayed = run_replay("", "icount");
    assert_not_whole(&replayed, "installs a seccomp filter");
}

static void test_program_finds_no_lane_in_its_maps(void **state)
{
    (void)state;
    const char *const *program = WORDS("cat", "/proc/self/maps");
    const struct outcome sliced = run_icount("", program), direct = run_icount("-direct", program);
    assert_string_equal(direct.output, sliced.output);
    assert_same_report(&sliced, &direct);
}

/* Each waits for the other, so both need a lane at once. */
static void test_processes_get_lanes_beyond_the_limit(void **state)
{
    (void)state;
    const struct outcome outcome =
        run_icount("-direct -spmp 1", WORDS("sh", "-c", "seq 100000 | cat | wc -l"));
    assert_exact(&outcome);
    assert_string_equal(outcome.output, "100000\n");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(test_failed_call_leaves_the_program_in_slices),
        cmocka_unit_test(test_record_names_what_it_cannot_hold),
        cmocka_unit_test(test_program_finds_no_lane_in_its_maps),
        cmocka_unit_test(test_processes_get_lanes_beyond_the_limit),
    };
    struct CMUnitTest tests[LENGTH(others) + LENGTH(fallbacks)];
    memcpy(tests, others, sizeof others);
    for (size_t i = 0; i < LENGTH(fallbacks); i++)
        tests[LENGTH(others) + i] = (struct CMUnitTest){fallbacks[i].name, test_fallback,
                                                        .initial_state = (void *)&fallbacks[i]};
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
