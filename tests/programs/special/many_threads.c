/* As many threads as the argument says are alive at once. */
#include "../program.h"

static pthread_barrier_t all_here;
static _Atomic long sum;

static void *arrive(void *number)
{
    pthread_barrier_wait(&all_here);
    sum += (long)number;
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[4096];
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 3;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16 * PAGE);
    pthread_barrier_init(&all_here, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &small, arrive, (void *)i) == 0);
    for (long i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    printf("%ld\n", sum);
    return 0;
}
