/* Conditions, a timed wait, a priority-inheriting mutex, and a robust one whose owner ends. */
#include "../program.h"

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, inheriting, robust;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long ball, sum;

static void *play(void *side)
{
    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(&plain);
        while (ball % 2 != (long)side)
            pthread_cond_wait(&changed, &plain);
        ball++;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&plain);
        CHECK(pthread_mutex_lock(&inheriting) == 0);
        sum += i;
        usleep(i % 10 == 0 ? 3000 : 0);
        CHECK(pthread_mutex_unlock(&inheriting) == 0);
    }
    return NULL;
}

static void *abandon(void *unused)
{
    CHECK(pthread_mutex_lock(&robust) == 0);
    work(3);
    return unused;
}

int main(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting, &attributes);

    pthread_t other = start_thread(play, (void *)1);
    play(NULL);
    CHECK(pthread_join(other, NULL) == 0 && ball == 100 && sum == 2450);
    CHECK(pthread_join(start_thread(abandon, NULL), NULL) == 0);
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD);
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    pthread_mutex_lock(&plain);
    CHECK(pthread_cond_timedwait(&changed, &plain, &soon) == ETIMEDOUT);
    return 0;
}
