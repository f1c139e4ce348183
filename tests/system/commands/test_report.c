/* The page of -report, and the trace events of -timeline. */
#include "tests/support/command.h"

#include <stdlib.h>
#include <string.h>

#define HOSTILE "<img src=x onerror='f()'>&\"\xff"

static size_t count_in(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)) != NULL; text++)
        count++;
    return count;
}

/* What it shows before its scripts run. tests/page/ has the rest. */
static void test_page(void **state)
{
    (void)state;
    run_script("cp \"$0\" plain && objcopy --redefine-sym '_start=<script>f()</script>' plain",
               PROGRAM("counted/register_loop"));
    assert_int_equal(rename("plain", HOSTILE), 0);
    struct outcome outcome = run_tool("-spmsec 2 -report page.html", "cachesim",
                                      WORDS("sh", "-c", "\"./$0\"; :", HOSTILE));
    assert_exact(&outcome);
    const char *page = run_script("iconv -f UTF-8 -t UTF-8 page.html", "");
    const char *const absent[] = {"<script>", "<img", "<link", "src='", "src=\"", "https:"};
    for (size_t i = 0; i < LENGTH(absent); i++)
        assert_int_equal(count_in(page, absent[i]), 0);
    assert_int_equal(count_in(page, "</script"), 2);
    run_script("! grep '^<[rp][ea]' page.html | grep 'nan\\|inf'", "");
    const char *const present[] = {"&lt;img src=x onerror=&apos;", "The result is <b>exact",
                                   "default-src 'none'", ">lane 0<", "</html>"};
    for (size_t i = 0; i < LENGTH(present); i++)
        assert_true(count_in(page, present[i]) > 0);
    assert_int_equal(strtol(run_script("sed -n 's/<[^>]*>//g; s/^Ir//p' page.html", ""), NULL, 10),
                     number_in(outcome.report, "Ir"));
}

static void test_page_says_what_is_wrong(void **state)
{
    (void)state;
    struct outcome outcome =
        run_icount("-spsysrecs 5 -fault kill,1,2 -report page.html", WORDS("ls"));
    assert_not_whole(&outcome, "slice 1 is lost");
    run_script(
        "grep -q 'result is <b>incomplete' page.html && grep -q 'slice 1 is lost' page.html &&"
        "grep -q \"<rect class='failed\" page.html",
        "");
    outcome = run_icount("-report absent/page.html", WORDS("echo", "ran"));
    assert_exit_status(&outcome, 125);
    assert_int_equal(outcome.output_size, 0);
}

static void test_timeline(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("-spmsec 2 -spmp 2 -timeline events.json", TOOL("positions"),
                                      WORDS(PROGRAM("special/subject")));
    assert_exact(&outcome);
    const json_t *events = json_object_get(json_load_file("events.json", 0, NULL), "traceEvents");
    int64_t spans = 0;
    size_t index, other_index;
    const json_t *event, *other;
    json_array_foreach (events, index, event) {
        if (strcmp(text_in(event, "ph"), "X") != 0)
            continue;
        spans++;
        assert_true(number_in(event, "dur") >= 0);
        json_array_foreach (events, other_index, other) { /* viewers drop spans that overlap */
            if (other != event && strcmp(text_in(other, "ph"), "X") == 0 &&
                number_in(other, "pid") == number_in(event, "pid") &&
                number_in(other, "tid") == number_in(event, "tid") &&
                number_in(other, "ts") > number_in(event, "ts"))
                assert_true(number_in(other, "ts") >=
                            number_in(event, "ts") + number_in(event, "dur"));
        }
    }
    const json_t *slice;
    json_array_foreach (json_object_get(outcome.stats, "timeline"), index, slice)
        spans -= 1 + number_in(slice, "runs");
    assert_true(spans == 0 && index > 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_page),
        cmocka_unit_test(test_page_says_what_is_wrong),
        cmocka_unit_test(test_timeline),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
