/* It installs a seccomp filter while threads run and wait. They then read clocks and run cpuid. */
#include "../waiting.h"

#include <cpuid.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <x86intrin.h>

static int ends[2];
static volatile bool is_installed;

static void *use_traps(void *waits)
{
    char text[8] = "";
    if (waits != NULL)
        CHECK(read(ends[0], text, sizeof text) == 3 && strcmp(text, "go") == 0);
    for (volatile long passes = 0; !is_installed; passes++)
        work(1);
    CHECK(__rdtsc() != 0 && __get_cpuid_max(0, NULL) > 0 && time(NULL) > 0);
    return NULL;
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    pthread_t waiting = start_thread(use_traps, ends), running = start_thread(use_traps, NULL);
    AWAIT(is_a_thread_asleep());
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
    is_installed = true;
    CHECK(write(ends[1], "go", 3) == 3);
    CHECK(pthread_join(waiting, NULL) == 0 && pthread_join(running, NULL) == 0);
    puts("done");
    return 0;
}
