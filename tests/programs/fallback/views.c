/* Maps memory that a snapshot's copy cannot stand in for, or that others share.
 * Usage: SCENARIO [NAME] */
#include "../program.h"

#include <linux/perf_event.h>
#include <semaphore.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)

static const char *name;
static volatile long *shared;
static int ends[2];

/* By its process id. */
static void say_ready(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
}

static void map_twice(void)
{
    const int fd = make_file("twice", PAGE);
    const volatile long *private = map(PAGE, PROT_READ, MAP_PRIVATE, fd);
    shared = map(PAGE, READ_WRITE, MAP_SHARED, fd);
    for (long i = 1; i <= 10; i++) {
        *shared = i;
        CHECK(*private == i);
        work(1);
    }
    munmap((void *)private, PAGE);
}

static void *read_byte(void *unused)
{
    char byte = 0;
    CHECK(read(ends[0], &byte, 1) == 1 && byte == 'x');
    return unused;
}

static void *compute(void *unused)
{
    work(60);
    return unused;
}

static void map_twice_among_threads(void)
{
    CHECK(pipe(ends) == 0);
    const pthread_t reader = start_thread(read_byte, NULL), worker = start_thread(compute, NULL);
    map_twice();
    work(30);
    CHECK(write(ends[1], "x", 1) == 1);
    pthread_join(reader, NULL);
    pthread_join(worker, NULL);
}

/* The kernel writes a sample at each page fault. */
static void map_samples(void)
{
    struct perf_event_attr event = {PERF_TYPE_SOFTWARE,
                                    sizeof event,
                                    PERF_COUNT_SW_PAGE_FAULTS,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_IP,
                                    .exclude_kernel = true};
    const int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (fd < 0)
        exit(77);
    volatile struct perf_event_mmap_page *head = map(65 * PAGE, READ_WRITE, MAP_SHARED, fd);
    *(volatile char *)map(PAGE, READ_WRITE, MAP_PRIVATE, -1) = 1;
    CHECK(head->data_head > 0);
    munmap((void *)head, 65 * PAGE);
    close(fd);
}

static void map_named(void)
{
    shared = map(PAGE, READ_WRITE, MAP_SHARED, open(name, O_RDWR));
    say_ready();
}

static void spin_on_file(void)
{
    map_named();
    for (volatile long polls = 0; *shared == 0;)
        polls++;
    munmap((void *)shared, PAGE);
}

static void poll_file(void)
{
    map_named();
    while (*shared == 0)
        __builtin_ia32_pause();
    munmap((void *)shared, PAGE);
}

/* The byte comes once the file has been changed. */
static void sleep_on_file(void)
{
    map_named();
    CHECK(getchar() != EOF && *shared != 0);
    munmap((void *)shared, PAGE);
}

static void spin_on_segment(void)
{
    shared = shmat((int)strtol(name, NULL, 10), NULL, 0);
    CHECK((intptr_t)shared != -1);
    say_ready();
    for (volatile long polls = 0; *shared == 0;)
        polls++;
    shmdt((void *)shared);
}

static void count_up(void)
{
    for (int i = 0; i < 10; i++, ++*shared)
        usleep(2000);
}

static void share_with_child(void)
{
    const pid_t child = start_child(count_up);
    for (volatile long polls = 0; *shared < 10;)
        polls++;
    CHECK(status_of(child) == 0);
}

static void share_anonymously(void)
{
    shared = map(PAGE, READ_WRITE, MAP_SHARED, -1);
    share_with_child();
    work(200);
}

static void share_by_name(void)
{
    shared = map(PAGE, READ_WRITE, MAP_SHARED, make_file(name, PAGE));
    share_with_child();
    unlink(name);
}

/* What ordinary programs do with memory that is shared in name only. */
static void keep_to_itself(void)
{
    char semaphore[32];
    snprintf(semaphore, sizeof semaphore, "/superdbi-%d", getpid());
    sem_t *lock = sem_open(semaphore, O_CREAT | O_EXCL, 0600, 1);
    CHECK(lock != SEM_FAILED && sem_wait(lock) == 0 && sem_unlink(semaphore) == 0);
    const int fd = make_file("own", PAGE), segment = shmget(IPC_PRIVATE, PAGE, 0600);
    shared = map(PAGE, READ_WRITE, MAP_SHARED, fd);
    CHECK((intptr_t)shmat(segment, NULL, 0) != -1 && shmctl(segment, IPC_RMID, NULL) == 0);
    for (long i = 0; i < 100; i++) {
        CHECK(pwrite(fd, &i, sizeof i, 0) == sizeof i && *shared == i);
        CHECK(close(open("own", O_RDWR)) == 0 && ftruncate(fd, (off_t)PAGE + i) == 0);
    }
    *shared = 0;
    share_with_child();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"twice", map_twice},
        {"twice_among_threads", map_twice_among_threads},
        {"device", map_samples},
        {"spin", spin_on_file},
        {"poll", poll_file},
        {"sleep", sleep_on_file},
        {"segment", spin_on_segment},
        {"child", share_anonymously},
        {"named_for_child", share_by_name},
        {"own", keep_to_itself},
        {NULL, NULL},
    };
    name = argv[argc - 1];
    work(10);
    CHECK(argc >= 2 && run_scenario(scenarios, argv[1]));
    work(30);
    puts("done");
    return 0;
}
