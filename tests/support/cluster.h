/* For tests of -slurm. $CLUSTER is tests/slurm/real.sh under `make test-slurm`, and otherwise
 * tests/slurm/fake.sh. Either way, jobs wait until it is told to drain. */
#ifndef TESTS_CLUSTER_H
#define TESTS_CLUSTER_H

#include "tests/support/summary.h"

/* For cmocka's groups. */
int set_up_cluster(void **state);

bool is_cluster_real(void);

/* One of the script's commands, which is split at spaces. */
void tell_cluster(const char *what);

/* Tasks and merges. */
long count_queued(void);

/* The command must succeed, and leave so many queued. */
struct outcome submit(const char *const *words, long queued);

/* For each test that changes the site: drops its jobs, and its settings. */
int restore_cluster(void **state);

#define TEST_ON_SITE(test) cmocka_unit_test_setup_teardown(test, enter_own_folder, restore_cluster)

#endif
