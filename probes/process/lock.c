#include "probes/process/process.h"

#include <pthread.h>

/* Unlike one of pthread's recursive locks, this can be given up in the child of a fork. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread unsigned depth;

void lock_take(void)
{
    if (depth++ == 0)
        pthread_mutex_lock(&mutex);
}

void lock_give(void)
{
    if (depth > 0 && --depth == 0)
        pthread_mutex_unlock(&mutex);
}

void lock_give_all(void)
{
    while (depth > 0)
        lock_give();
}
