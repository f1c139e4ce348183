/* The gauges of memory, on made-up hosts; and what the scheduler makes of their readings. */
#include "master/os/memory/gauges.h"
#include "master/schedule/policies/policies.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmocka.h>

static char *root;
static GPtrArray *made; /* paths, parents first */

static void put(const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    for (const char *end = path + strlen(root) + 1; (end = strchr(end + 1, '/')) != NULL;)
        g_ptr_array_add(made, g_strndup(path, (size_t)(end - path)));
    g_autofree char *folder = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    assert_true(g_file_set_contents(path, text, -1, NULL));
    g_ptr_array_add(made, g_steal_pointer(&path));
}

static void put_own_groups(const char *text)
{
    g_autofree char *name = g_strdup_printf("proc/%d/cgroup", getpid());
    put(name, text);
}

static int make_host(void **state)
{
    (void)state;
    root = g_dir_make_tmp(NULL, NULL);
    made = g_ptr_array_new_with_free_func(g_free);
    put("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n"
                        "CommitLimit: 4194304 kB\nCommitted_AS: 1048576 kB\n");
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name != NULL; name++) {
        if (g_str_has_prefix(*name, "SLURM_"))
            unsetenv(*name);
    }
    return setrlimit(RLIMIT_RSS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
}

static int remove_host(void **state)
{
    (void)state;
    for (unsigned i = made->len; i-- > 0;)
        remove(made->pdata[i]);
    g_ptr_array_unref(made);
    const int err = remove(root);
    g_free(root);
    return err;
}

static struct amounts read_room(void)
{
    const struct gauges gauges = gauges_open(root, 0);
    const struct amounts room = gauges_read_room(&gauges);
    g_strfreev(gauges.groups);
    return room;
}

static uint64_t read_summed_limit(void)
{
    const struct gauges gauges = gauges_open(root, 0);
    g_strfreev(gauges.groups);
    return gauges.summed_limit;
}

static void test_a_host_with_no_limits(void **state)
{
    (void)state;
    put_own_groups("4:memory:/\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    const struct amounts room = read_room();
    assert_int_equal(room.bytes[GAUGE_REAL], 8 * GIB);
    assert_int_equal(room.bytes[GAUGE_SUMMED], BOUNDLESS);
    assert_int_equal(room.bytes[GAUGE_COMMITTED], BOUNDLESS);
}

static void test_an_ancestor_of_version_2(void **state)
{
    (void)state;
    put_own_groups("0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    put("sys/fs/cgroup/job/memory.max", "1000000\n");
    put("sys/fs/cgroup/job/memory.stat",
        "anon 100000\nfile 700000\npagetables 3000\nshmem 20000\n");
    assert_int_equal(read_room().bytes[GAUGE_REAL], 877000);
    put("sys/fs/cgroup/job/memory.high", "500000\n");
    assert_int_equal(read_room().bytes[GAUGE_REAL], 377000);
}

static void test_a_container_of_version_1(void **state)
{
    (void)state;
    put_own_groups("4:memory:/docker/hidden\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
    put("sys/fs/cgroup/memory/memory.stat",
        "rss 1\nshmem 2\nhierarchical_memory_limit 1000000\ntotal_rss 100000\ntotal_shmem 20000\n");
    assert_int_equal(read_room().bytes[GAUGE_REAL], 880000);
}

static void test_strict_overcommit(void **state)
{
    (void)state;
    put("proc/sys/vm/overcommit_memory", "2\n");
    put("proc/sys/vm/admin_reserve_kbytes", "8192\n");
    put("proc/sys/vm/user_reserve_kbytes", "65536\n");
    assert_int_equal(read_room().bytes[GAUGE_COMMITTED], 3 * GIB - 72 * MIB);
}

static void test_limits_that_a_job_is_told(void **state)
{
    (void)state;
    setenv("SLURM_MEM_PER_NODE", "0", 1);
    assert_int_equal(read_summed_limit(), BOUNDLESS);
    setenv("SLURM_MEM_PER_CPU", "1000", 1);
    setenv("SLURM_CPUS_ON_NODE", "4", 1);
    assert_int_equal(read_summed_limit(), 4000 * MIB);
    setrlimit(RLIMIT_RSS, &(struct rlimit){3000 * MIB, RLIM_INFINITY});
    assert_int_equal(read_summed_limit(), 3000 * MIB);
    setenv("SLURM_STEP_NUM_TASKS", "5", 1);
    setenv("SLURM_STEP_NUM_NODES", "2", 1);
    assert_int_equal(read_summed_limit(), 1000 * MIB);
    assert_in_range(read_room().bytes[GAUGE_SUMMED], 500 * MIB, 999 * MIB);
    put_own_groups("0::/job\n");
    put("sys/fs/cgroup/job/memory.max", "3300000000\n");
    assert_int_equal(read_summed_limit(), BOUNDLESS);
}

/* A scheduler with one process, whose intervals are never started. */
static struct {
    struct options options;
    struct run_stats stats;
    struct scheduler scheduler;
    struct timeline timeline;
    struct interval intervals[8];
} rig;

static void post(struct event event)
{
    scheduler_step(&rig.scheduler, &event);
}

static void begin(uint64_t spmem_bytes)
{
    static struct windows windows;
    memset(&rig, 0, sizeof rig);
    rig.options = (struct options){.lanes = 2, .cores = 2, .memory_bytes = spmem_bytes};
    stats_init(&rig.stats, 0);
    scheduler_init(&rig.scheduler, &rig.options, &windows, &rig.stats);
    post((struct event){ON_BEGIN, .rules = &(struct schedule_rules){
                                      .policy = policies_choose(&rig.scheduler, false)}});
    post((struct event){ON_PROCESS_START, .timeline = &rig.timeline});
}

static void open_interval(struct amounts fork, const char *direct_cause)
{
    struct interval *interval = &rig.intervals[rig.timeline.opened];
    *interval = (struct interval){
        .timeline = &rig.timeline, .direct_cause = direct_cause, .first_fork = fork};
    post((struct event){ON_OPEN, .interval = interval});
}

static void seal_interval(struct interval_end end)
{
    post((struct event){ON_SEAL, .interval = &rig.intervals[rig.timeline.opened - 1], .end = &end});
}

static enum memory_advice advise(struct memory_use use)
{
    return scheduler_advise_on_memory(&rig.scheduler, &rig.timeline, &use);
}

static void survey(enum gauge gauge, uint64_t bytes)
{
    struct amounts room = {{64 * GIB, BOUNDLESS, BOUNDLESS}};
    room.bytes[gauge] = bytes;
    post((struct event){ON_SURVEY, .room = room});
}

static void test_a_process_keeps_room_for_a_snapshot_and_a_slice(void **state)
{
    (void)state;
    for (enum gauge gauge = GAUGE_SUMMED; gauge < GAUGES; gauge++) {
        const struct memory_use use = {.fork = {{2 * MIB, GIB, GIB}}};
        begin(32 * GIB);
        open_interval(use.fork, NULL);
        survey(gauge, 2 * GIB);
        assert_int_equal(advise(use), MEMORY_LACKS_ROOM);
        survey(gauge, 3 * GIB);
        assert_int_equal(advise(use), MEMORY_SUFFICES);
        seal_interval((struct interval_end){.fork = use.fork, .flows_on = true});
        open_interval(use.fork, NULL);
        assert_int_equal(advise(use), MEMORY_AWAIT_SLICES);
        assert_false(scheduler_admits_master(&rig.scheduler));
        survey(gauge, 5 * GIB);
        assert_true(scheduler_admits_master(&rig.scheduler));
    }
}

static void test_real_memory_counts_only_what_is_written(void **state)
{
    (void)state;
    struct memory_use use = {.fork = {{20 * MIB, 10 * GIB, 10 * GIB}}, .written_bytes = 100 * MIB};
    begin(32 * GIB);
    open_interval(use.fork, NULL);
    survey(GAUGE_REAL, GIB);
    assert_int_equal(advise(use), MEMORY_SUFFICES);
    assert_int_equal(rig.scheduler.pacing.memory_bytes, GIB / 2);
    use.written_bytes = GIB / 2;
    assert_int_equal(advise(use), MEMORY_LACKS_ROOM);
}

static void test_slices_that_do_not_pay_are_left_for_a_while(void **state)
{
    (void)state;
    struct memory_use use = {.fork = {{0, GIB, GIB}},
                             .native_ns = 10 * MILLISECOND_NS,
                             .copying_ns = 100 * MILLISECOND_NS};
    begin(32 * GIB);
    open_interval(use.fork, NULL);
    assert_int_equal(advise(use), MEMORY_SUFFICES); /* which is no matter of memory */
    begin(GIB);
    open_interval(use.fork, NULL);
    assert_int_equal(advise(use), MEMORY_SLOWS_SLICES);
    use.events = 10000; /* which cost a direct run more */
    assert_int_equal(advise(use), MEMORY_SUFFICES);

    seal_interval((struct interval_end){
        .fork = use.fork, .native_ns = use.native_ns, .copying_ns = use.copying_ns});
    const uint64_t stays_ns[] = {SECOND_NS, 4 * SECOND_NS};
    for (size_t i = 0; i < G_N_ELEMENTS(stays_ns); i++) {
        assert_false(scheduler_has_memory_again(&rig.scheduler, &rig.timeline, &use));
        open_interval((struct amounts){0}, "is slow");
        seal_interval((struct interval_end){.native_ns = stays_ns[i]});
    }
    assert_true(scheduler_has_memory_again(&rig.scheduler, &rig.timeline, &use));
    survey(GAUGE_SUMMED, 4 * GIB);
    assert_false(scheduler_has_memory_again(&rig.scheduler, &rig.timeline, &use));
}

static void test_costly_boundaries_widen_intervals_first(void **state)
{
    (void)state;
    begin(256 * MIB);
    assert_int_equal(pacing_slice_bytes(&rig.scheduler.pacing), 32 * MIB);
    open_interval((struct amounts){0}, NULL);
    seal_interval((struct interval_end){
        .is_cramped = true, .native_ns = MILLISECOND_NS, .copying_ns = MILLISECOND_NS});
    assert_int_equal(pacing_slice_bytes(&rig.scheduler.pacing), 64 * MIB);
}

#define ON_A_HOST(test) cmocka_unit_test_setup_teardown(test, make_host, remove_host)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_HOST(test_a_host_with_no_limits),
        ON_A_HOST(test_an_ancestor_of_version_2),
        ON_A_HOST(test_a_container_of_version_1),
        ON_A_HOST(test_strict_overcommit),
        ON_A_HOST(test_limits_that_a_job_is_told),
        cmocka_unit_test(test_a_process_keeps_room_for_a_snapshot_and_a_slice),
        cmocka_unit_test(test_real_memory_counts_only_what_is_written),
        cmocka_unit_test(test_slices_that_do_not_pay_are_left_for_a_while),
        cmocka_unit_test(test_costly_boundaries_widen_intervals_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
