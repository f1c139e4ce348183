/* cachesim -like host, on made-up copies of the kernel's description of CPUs. */
#include "tests/support/testing.h"
#include "tools/cachesim/model/host.h"

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

static char *root;

static void put(const char *folder, const char *name, const char *value)
{
    g_autofree char *path = g_build_filename(folder, name, NULL),
                    *line = g_strconcat(value, "\n", NULL);
    assert_true(g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

/* Each cache is "LEVEL TYPE SIZE WAYS", or only the first three. */
static void add_cpu(unsigned number, const char *caches)
{
    static const char *const names[] = {"level", "type", "size", "ways_of_associativity"};
    g_auto(GStrv) list = g_strsplit(caches, ",", 0);
    for (size_t index = 0; list[index] != NULL; index++) {
        g_autofree char *folder = g_strdup_printf("%s/cpu%u/cache/index%zu", root, number, index);
        g_auto(GStrv) values = g_strsplit(list[index], " ", 0);
        assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
        put(folder, "coherency_line_size", "64");
        for (size_t i = 0; values[i] != NULL; i++)
            put(folder, names[i], values[i]);
    }
}

static void assert_caches(const char *i1, const char *d1, const char *l2, const char *last)
{
    const struct host_caches host = host_read_caches(root);
    assert_string_equal(host.i1, i1);
    assert_string_equal(host.d1, d1);
    assert_string_equal(host.l2, l2);
    assert_string_equal(host.last, last);
}

static void test_a_hybrid_gives_its_large_core(void **state)
{
    (void)state;
    const char *small = "1 Data 32K 8,1 Instruction 64K 8,2 Unified 4096K 16,3 Unified 36864K 12";
    add_cpu(0, small);
    add_cpu(2, "1 Data 48K 12,1 Instruction 32K 8,2 Unified 2048K 16,3 Unified 36864K 12");
    add_cpu(10, small);
    assert_caches("32768,8,64", "49152,12,64", "2097152,16,64", "37748736,12,64");
}

static void test_without_an_l3_the_l2_is_last(void **state)
{
    (void)state;
    add_cpu(0, "1 Data 24K 6,1 Instruction 32K 8,2 Unified 1024K 16");
    assert_caches("32768,8,64", "24576,6,64", "none", "1048576,16,64");
}

static void test_a_fourth_level_and_part_of_a_set_are_left_out(void **state)
{
    (void)state;
    add_cpu(1, "1 Data 32K 8,1 Instruction 32K 8,2 Unified 256K 8,3 Unified 1000K 11,4 Unified "
               "131072K 16");
    assert_caches("32768,8,64", "32768,8,64", "262144,8,64", "1023616,11,64");
}

static void test_what_is_not_told_is_not_guessed(void **state)
{
    (void)state;
    assert_caches("", "", "none", "");
    add_cpu(0, "1 Data 32K 8,2 Unified 512K,3 Unified 16384K 0");
    assert_caches("", "32768,8,64", "", "");
}

static int make_root(void **state)
{
    (void)state;
    root = g_dir_make_tmp(NULL, NULL);
    return root == NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    const int result = nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_free(root);
    return result;
}

#define IN_A_NEW_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_NEW_ROOT(test_a_hybrid_gives_its_large_core),
        IN_A_NEW_ROOT(test_without_an_l3_the_l2_is_last),
        IN_A_NEW_ROOT(test_a_fourth_level_and_part_of_a_set_are_left_out),
        IN_A_NEW_ROOT(test_what_is_not_told_is_not_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
