/* bbv, champsim, memtrace, coverage and reuse: against their serial runs, and against references.
 */
#include "tests/support/command.h"
#include "tests/support/forbid.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define SLICED "-spmsec 1 -spsysrecs 20 -spmp 3"
#define SCATTERED PROGRAM("cached/scattered")
#define STRINGS PROGRAM("cached/strings")
#define QUERY                                                                         \
    "with recursive r(i) as (select 1 union all select i + 1 from r where i < 1500) " \
    "select count(distinct i * i % 10007) from r"
#define SQLITE WORDS("sqlite3", ":memory:", QUERY)

struct champsim_record {
    uint64_t pc;
    uint8_t is_branch, is_taken, written[2], read[4];
    uint64_t stores[2], loads[4];
};

struct access_record {
    uint64_t pc, address;
    uint32_t thread;
    uint16_t size, letter;
};

static void *read_records(const char *path, size_t size, size_t *count)
{
    char *bytes = NULL;
    assert_true(g_file_get_contents(path, &bytes, count, NULL));
    assert_int_equal(*count % size, 0);
    *count /= size;
    return bytes;
}

/* The tool's files must have names that start with `out`. The sliced run's are left. */
static json_t *check_against_serial(const char *windows, const char *tool,
                                    const char *const *program)
{
    static const char list[] =
        "for file in out*; do case $file in *.gz) gzip -dc;; *.xz) xz -dc --single-stream;; "
        "*.zst) zstd -dc;; *) cat;; esac <$file >plain || exit; test -s plain || exit; "
        "echo $file $(cksum <plain); done";
    char options[256];
    run_script("rm -f out*", "");
    snprintf(options, sizeof options, "-repeatable -sp 0 %s", windows);
    struct outcome serial = run_tool(options, tool, program);
    assert_clean(&serial);
    char *expected = run_script(list, "");
    forget_how_it_ran(serial.report);
    const char *const modes[] = {"-direct -spmsec 10", SLICED};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        run_script("rm out*", "");
        snprintf(options, sizeof options, "-repeatable %s %s", modes[i], windows);
        struct outcome outcome = run_tool(options, tool, program);
        assert_clean(&outcome);
        assert_string_equal(run_script(list, ""), expected);
        forget_how_it_ran(outcome.report);
        assert_true(json_equal(serial.report, outcome.report));
    }
    return serial.report;
}

static const char *const tools[] = {
    "bbv -interval 10007 -o out", "champsim -o out.gz", "memtrace -fetches -o out.zst",
    "memtrace -binary -o out",    "reuse -o out",       "coverage -o out"};

static void test_slicing_changes_no_byte(void **state)
{
    (void)state;
    static const char regions[] = "1000 100K\n150K 50K\n200K 1\n2M 123457\n";
    write_file("regions", regions, strlen(regions), 0644);
    for (size_t i = 0; i < LENGTH(tools); i++) {
        check_against_serial("", tools[i], SQLITE);
        check_against_serial(i == 0 ? "-skip 1001 -length 2M" : "-regions regions -warmup 70K",
                             tools[i], SQLITE);
        check_against_serial("-start malloc -stop free -length 200K", tools[i], SQLITE);
    }
    check_against_serial("-regions regions -warmup 70K", "champsim -o out-%r.xz", SQLITE);
    check_against_serial("", "coverage -o out -lcov out.info", WORDS(PROGRAM("special/subject")));
}

static void test_file_of_a_region_that_is_not_reached(void **state)
{
    (void)state;
    run_script("printf '1K 1K 0.5\\n90G 1K 0.5\\n' >far; echo old >\"$0\"", "stale-1");
    struct outcome outcome = run_tool("-regions far", "memtrace -o stale-%r", WORDS("true"));
    assert_says(&outcome, "'stale-1' is from an earlier run");
}

/* So short an interval puts an edge at every place in a block. */
static void test_hard_programs(void **state)
{
    (void)state;
    const char *const programs[] = {
        PROGRAM("counted/faults"),         PROGRAM("steady/own_signals"),
        PROGRAM("steady/changing_code"),   PROGRAM("steady/state_saves"),
        PROGRAM("steady/executes_itself"), PROGRAM("steady/seals_next_page")};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        for (size_t tool = 1; tool < LENGTH(tools); tool++)
            check_against_serial("-length 1M", tools[tool], WORDS(programs[i]));
        json_t *report = check_against_serial(
            "", i == 0 ? "bbv -interval 7 -o out" : "bbv -interval 99991 -o out",
            WORDS(programs[i]));
        assert_int_equal(
            number_in(report, "instructions"),
            number_in(run_icount("-repeatable", WORDS(programs[i])).report, "instructions"));
        run_script("awk -F: '{ sum = 0; for (i = 3; i <= NF; i += 2) sum += $i; if (short) exit 1;"
                   "           short = sum != '$0' }' out",
                   i == 0 ? "7" : "99991");
    }
}

/* exp-bbv gives its first interval one instruction too many, and drops the last. */
static void test_bbv_equals_valgrinds(void **state)
{
    (void)state;
    const char *const programs[] = {SCATTERED, PROGRAM("cached/calls")};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        struct outcome ours =
            run_tool(SLICED " -skip 1", "bbv -interval 100K -o ours", WORDS(programs[i]));
        assert_clean(&ours);
        run_script(
            "valgrind -q --tool=exp-bbv --interval-size=100000 --bb-out-file=theirs "
            "--pc-out-file=theirs.map \"$0\" &&"
            "by_address() { awk -F'[:\t ]+' 'NR == FNR { sub(/^F:/, \"\"); sub(/\t0x/, \"\t\");"
            "  address[$1] = $2; next } /^T/ && ++line > 1 { for (i = 2; i < NF; i += 2)"
            "  print line, address[$i], $(i + 1) }' $1.map $1 | sort; } &&"
            "sed -i '$d' ours && by_address ours >a && by_address theirs >b &&"
            "test $(wc -l <a) -gt 50 && cmp a b",
            programs[i]);
    }
}

/* Valgrind runs each iteration of a `rep` as an instruction, so fetches are compared elsewhere. */
static void test_memtrace_equals_lackey(void **state)
{
    (void)state;
    const char *const programs[] = {SCATTERED, PROGRAM("cached/calls"), STRINGS};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        bool has_repeats = i == 2;
        struct outcome ours = run_tool(
            SLICED " -length 300K", has_repeats ? "memtrace -o ours" : "memtrace -fetches -o ours",
            WORDS(programs[i]));
        assert_clean(&ours);
        char script[512];
        snprintf(script, sizeof script,
                 "awk '{ print $2, substr($3, 3) \",\" $4 }' ours | head -n 300000 >a &&"
                 "valgrind -q --tool=lackey --trace-mem=yes --log-fd=1 \"$0\" | grep '^[ %s]' |"
                 "head -n 300000 | sed -E 's/^ L/R/; s/^ S/W/; s/^ //; s/ +0*/ /' >b &&"
                 "test $(wc -l <a) = 300000 && cmp a b",
                 has_repeats ? "" : "I");
        run_script(script, programs[i]);
    }
}

static void test_reuse_equals_a_plain_list(void **state)
{
    (void)state;
    check_against_serial("-length 1M", "memtrace -binary -o out", SQLITE);
    size_t count, depth = 0;
    struct access_record *records = read_records("out", sizeof *records, &count);
    uint64_t *stack = g_new(uint64_t, 8 * count), *counts = g_new0(uint64_t, 8 * count), all = 0;
    for (const struct access_record *each = records; each < records + count; each++) {
        for (uint64_t line = each->address / 16; line <= (each->address + each->size - 1) / 16;
             line++, all++) {
            size_t distance = 0;
            while (distance < depth && stack[distance] != line)
                distance++;
            counts[distance] += distance < depth;
            depth += distance == depth;
            memmove(stack + 1, stack, distance * sizeof *stack);
            stack[0] = line;
        }
    }
    json_t *report = check_against_serial("-length 1M", "reuse -line 16 -o out", SQLITE);
    assert_true(depth > 5000);
    assert_int_equal(number_in(report, "first_touches"), depth);
    assert_int_equal(number_in(report, "references"), all);
    GString *expected = g_string_new(NULL);
    for (size_t distance = 0; distance < depth; distance++) {
        all -= counts[distance];
        if (counts[distance] > 0)
            g_string_append_printf(expected, "%zu,%" PRIu64 ",%zu,%" PRIu64 "\n", distance,
                                   counts[distance], 16 * (distance + 1), all);
    }
    assert_string_equal(run_script("tail -n +2 out | cut -d, -f1-4", ""), expected->str);
    g_free(counts);
    g_free(stack);
}

/* By the rules of ChampSim's reader; 0 is none, and 7 a branch of no known kind. */
static uint64_t classify(const struct champsim_record *record)
{
    bool writes_ip = memchr(record->written, 26, 2), writes_sp = memchr(record->written, 6, 2);
    bool ip = memchr(record->read, 26, 4), sp = memchr(record->read, 6, 4);
    bool flags = memchr(record->read, 25, 4), other = false;
    for (size_t i = 0; i < 4; i++)
        other |= record->read[i] != 0 && record->read[i] != 6 && record->read[i] != 25 &&
                 record->read[i] != 26;
    const bool rules[] = {!writes_ip,
                          !sp && !flags && !other,
                          !sp && !flags && !ip && other,
                          !sp && ip && !writes_sp && (flags || other),
                          sp && ip && writes_sp && !flags && !other,
                          sp && ip && writes_sp && !flags && other,
                          sp && !ip && writes_sp};
    uint64_t kind = 0;
    while (kind < LENGTH(rules) && !rules[kind])
        kind++;
    return kind;
}

static void test_champsim_tells_every_branch(void **state)
{
    (void)state;
    struct outcome outcome = run_tool("", "champsim -o trace", WORDS(PROGRAM("special/branches")));
    assert_exact(&outcome);
    size_t count, found = 0;
    const struct champsim_record *records = read_records("trace", sizeof *records, &count);
    uint64_t branches[64][3];
    for (const struct champsim_record *each = records; each < records + count; each++) {
        assert_int_equal(each->is_branch, classify(each) != 0);
        if (each->is_branch)
            memcpy(branches[found++], (uint64_t[]){each->pc, classify(each), each->is_taken},
                   sizeof *branches);
    }
    assert_int_equal(outcome.output_size, found * sizeof *branches);
    assert_memory_equal(outcome.output, branches, outcome.output_size);
    const struct champsim_record *masked = &records[count - 1 - 2 * 6]; /* before two calls */
    assert_true(masked->stores[0] % 64 == 56 && masked->stores[1] == masked->stores[0] + 8);
    json_t *counted = run_icount("", WORDS(PROGRAM("special/branches"))).report;
    assert_int_equal(number_in(counted, "with_rep_iterations"), count);
    assert_int_equal(number_in(counted, "instructions"), count - 4);
}

static void test_champsim_has_every_iteration_and_address(void **state)
{
    (void)state;
    check_against_serial("-length 5000", "memtrace -binary -o out", WORDS(STRINGS));
    size_t access_count, count;
    const struct access_record *accesses = read_records("out", sizeof *accesses, &access_count);
    uint64_t sums[2] = {0};
    for (size_t i = 0; i < access_count; i++)
        sums[accesses[i].letter == 'W'] += accesses[i].address * accesses[i].pc;
    check_against_serial("-length 5000", "champsim -o out", WORDS(STRINGS));
    const struct champsim_record *records = read_records("out", sizeof *records, &count);
    for (const struct champsim_record *each = records; each < records + count; each++) {
        sums[0] -= (each->loads[0] + each->loads[1]) * each->pc;
        sums[1] -= each->stores[0] * each->pc;
    }
    assert_true(sums[0] == 0 && sums[1] == 0 && count > 20000);
    assert_int_equal(
        number_in(run_icount("-length 5000", WORDS(STRINGS)).report, "with_rep_iterations"), count);
}

static void test_each_region_has_its_warmup(void **state)
{
    (void)state;
    static const char regions[] = "100 500 3\n700 1000 1\n";
    write_file("regions", regions, strlen(regions), 0644);
    check_against_serial("-length 2000", "champsim -o out", WORDS(SCATTERED));
    run_script("mv out whole", "");
    check_against_serial("-regions regions -warmup 300", "champsim -o out.trace.xz",
                         WORDS(SCATTERED));
    assert_string_equal(
        run_script("cat out.trace.list", ""),
        "0.75 --warmup-instructions 100 --simulation-instructions 500 out.trace.0.xz\n"
        "0.25 --warmup-instructions 300 --simulation-instructions 1000 out.trace.1.xz\n");
    run_script("xz -d out.trace.?.xz && dd if=whole bs=64 count=600 | cmp - out.trace.0 &&"
               "dd if=whole bs=64 skip=400 count=1300 | cmp - out.trace.1",
               "");
}

static void test_coverage(void **state)
{
    (void)state;
    const char *subject = PROGRAM("special/subject");
    json_t *report = check_against_serial("", "coverage -o out -lcov out.info", WORDS(subject));
    assert_in_range(number_in(report, "lines_hit"), 10, number_in(report, "lines") - 1);
    run_script("lcov --summary out.info && grep -qx FNDA:1000,weigh out.info &&"
               "grep -qx DA:$(grep -n 'ledger.a % 4' \"$0\" | cut -d: -f1),1000 out.info &&"
               "grep -qx DA:$(grep -n 'fprintf' \"${0%/*}/../program.h\" | cut -d: -f1),0 out.info",
               SOURCE_DIRECTORY "/tests/programs/special/subject.c");

    size_t size;
    char *text = read_records("out", 1, &size), *row = strstr(text, subject), *blocks;
    assert_true(g_str_has_prefix(text, "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: "));
    while (row[-1] != '\n')
        row--;
    size_t count = strtoul(strstr(text, "BB Table: ") + strlen("BB Table: "), &blocks, 10);
    assert_int_equal(size, blocks + strlen(" bbs\n") - text + 8 * count);
    uint64_t offset = strtoul(run_script("nm \"$0\" | grep ' specimen$'", subject), NULL, 16);
    uint64_t specimen = offset | 5ULL << 32 | strtoul(row, NULL, 10) << 48;
    assert_non_null(memmem(blocks, 8 * count + strlen(" bbs\n"), &specimen, sizeof specimen));
}

static void test_each_process_has_its_file(void **state)
{
    (void)state;
    const char *const modes[] = {"-sp 0", SLICED, "-direct"};
    for (size_t i = 0; i < LENGTH(modes); i++) {
        struct outcome outcome = run_tool(modes[i], "memtrace -o each.txt",
                                          WORDS("sh", "-c", "/bin/true; /bin/true; :"));
        assert_exact(&outcome);
        size_t index;
        const json_t *process;
        json_array_foreach (json_object_get(outcome.report, "processes"), index, process) {
            char name[32];
            snprintf(name, sizeof name, index > 0 ? "each.%" PRId64 ".txt" : "each.txt",
                     number_in(json_object_get(process, "process"), "pid"));
            assert_int_equal(strtol(run_script("wc -l <$0", name), NULL, 10),
                             number_in(process, "accesses"));
        }
        assert_int_equal(index, 3);
    }
}

static void forbid_io_uring(void)
{
    forbid_syscall(SYS_io_uring_setup);
}

static void forbid_submitting(void)
{
    forbid_syscall(SYS_io_uring_enter);
}

static void test_other_ways_out(void **state)
{
    (void)state;
    check_against_serial("", "memtrace -o out", WORDS(SCATTERED));
    void (*const hosts[])(void) = {forbid_io_uring, forbid_submitting};
    for (size_t i = 0; i < LENGTH(hosts); i++) {
        struct outcome outcome =
            run_tool_prepared(SLICED, "memtrace -o other", WORDS(SCATTERED), hosts[i]);
        assert_exact(&outcome);
        run_script("cmp out other && rm other", "");
    }
    struct outcome piped =
        run(WORDS("sh", "-c", "\"$0\" -spmsec 1 -t memtrace -o /dev/stdout -- \"$1\" | cmp - out",
                  SUPERDBI, SCATTERED));
    assert_exit_status(&piped, 0);
}

static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){6 << 20, 6 << 20});
}

static void test_no_file_looks_whole_that_is_not(void **state)
{
    (void)state;
    write_file("kept", "earlier\n", 8, 0644);
    struct outcome full =
        run_tool_prepared("-sp 0", "memtrace -o kept", WORDS(SCATTERED), limit_file_size);
    assert_exit_status(&full, 125);
    assert_says(&full, "cannot write 'kept': File too large");
    assert_string_equal(run_script("cat kept*", ""), "earlier\n");

    full = run_tool(SLICED, "champsim -o /dev/full", WORDS("echo", "ran"));
    assert_not_whole(&full, "No space left on device");
    assert_string_equal(full.output, "ran\n");

    struct outcome lost =
        run_tool("-spsysrecs 5 -fault kill,1,2", "memtrace -o lost.gz", WORDS("ls"));
    assert_not_whole(&lost, "is left as 'lost.gz.partial'");
    assert_string_equal(run_script("ls lost*", ""), "lost.gz.partial\n");

    const char *const refused[][2] = {{"champsim -o t.bz2", "end in .gz"},
                                      {"memtrace -o ./report.json", "two outputs"},
                                      {"coverage -lcov stats.json", "two outputs"},
                                      {"bbv -o absent/v", "cannot write 'absent/v'"},
                                      {"coverage -lcov absent/v", "cannot write 'absent/v'"}};
    for (size_t i = 0; i < LENGTH(refused); i++) {
        struct outcome outcome = run_tool("", refused[i][0], WORDS("echo", "ran"));
        assert_exit_status(&outcome, 125);
        assert_says(&outcome, refused[i][1]);
        assert_int_equal(outcome.output_size, 0);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slicing_changes_no_byte),
        cmocka_unit_test(test_file_of_a_region_that_is_not_reached),
        cmocka_unit_test(test_hard_programs),
        cmocka_unit_test(test_bbv_equals_valgrinds),
        cmocka_unit_test(test_memtrace_equals_lackey),
        cmocka_unit_test(test_reuse_equals_a_plain_list),
        cmocka_unit_test(test_champsim_tells_every_branch),
        cmocka_unit_test(test_champsim_has_every_iteration_and_address),
        cmocka_unit_test(test_each_region_has_its_warmup),
        cmocka_unit_test(test_coverage),
        cmocka_unit_test(test_each_process_has_its_file),
        cmocka_unit_test(test_other_ways_out),
        cmocka_unit_test(test_no_file_looks_whole_that_is_not),
    };
    return run_chosen_tests(tests, LENGTH(tests), enter_scratch_directory, argc, argv);
}
