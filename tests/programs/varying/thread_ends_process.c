/* A thread that does not lead its process ends it, while the others wait for their turns. */
#include "../program.h"

enum {
    CHILDREN = 4,
    THREADS = 6,
};

static void *keep_busy(void *unused)
{
    while (getpid() > 0)
        continue;
    return unused;
}

static void *end_process(void *unused)
{
    (void)unused;
    _exit(0);
}

/* With a large mapping, a look at its memory lasts long enough for that to vanish meanwhile. */
static void run_threads(void)
{
    map((size_t)2 << 30, PROT_READ, MAP_PRIVATE, -1);
    for (int i = 0; i < THREADS; i++)
        start_thread(keep_busy, NULL);
    start_thread(end_process, NULL);
    keep_busy(NULL);
}

int main(void)
{
    for (int i = 0; i < CHILDREN; i++)
        CHECK(status_of(start_child(run_threads)) == 0);
    return 0;
}
