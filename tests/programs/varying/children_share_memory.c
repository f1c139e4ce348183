/* Processes spin on memory that they share: by fork, by System V, and by a file mapped later. */
#include "../program.h"

#include <sys/shm.h>

static volatile long *ball;
static int segment;

static void play(long side)
{
    for (long mine = side, spins = 0; mine < 8; mine += 2) {
        while (*ball != mine)
            __asm__ volatile("inc %0" : "+r"(spins));
        *ball = mine + 1;
    }
}

static void play_inherited(void)
{
    play(1);
}

static void play_attached(void)
{
    ball = shmat(segment, NULL, 0);
    play(1);
}

static void play_mapped(void)
{
    ball = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, open("court", O_RDWR));
    play(1);
}

static void play_by_segment(void)
{
    segment = shmget(IPC_PRIVATE, PAGE, 0600);
    pid_t child = start_child(play_attached);
    ball = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    play(0);
    CHECK(status_of(child) == 0 && shmdt((void *)ball) == 0);
}

static void play_by_file(void)
{
    int fd = make_file("court", PAGE);
    pid_t child = start_child(play_mapped);
    work(10);
    ball = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    play(0);
    CHECK(status_of(child) == 0 && unlink("court") == 0);
}

int main(void)
{
    CHECK(status_of(start_child(play_by_segment)) == 0);
    CHECK(status_of(start_child(play_by_file)) == 0);
    ball = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    pid_t child = start_child(play_inherited);
    play(0);
    CHECK(status_of(child) == 0 && *ball == 8);
    return 0;
}
