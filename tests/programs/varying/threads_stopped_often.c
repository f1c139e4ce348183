/* Job control stops threads that spin for each other, often again before all have gone on;
 * first with no handler for SIGCONT, and then with one. */
#include "../program.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    PLAYERS = 4,
    STOPS = 100,
};

static atomic_long ball;
static atomic_bool is_over, is_continued = true;

static void end_game(int signal)
{
    (void)signal;
    is_over = true;
}

static void *play(void *number)
{
    for (long mine = (intptr_t)number; !is_over; mine += PLAYERS) {
        while (ball != mine && !is_over)
            __builtin_ia32_pause();
        ball = mine + 1;
    }
    return NULL;
}

static void run_game(void)
{
    pthread_t threads[PLAYERS];
    for (intptr_t i = 0; i < PLAYERS; i++)
        threads[i] = start_thread(play, (void *)i);
    for (size_t i = 0; i < PLAYERS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(is_continued);
}

static void note_continuing(int signal)
{
    is_continued = signal == SIGCONT;
}

static void stop_often(void)
{
    const pid_t child = start_child(run_game);
    for (int i = 0, status; i < STOPS; i++) {
        CHECK(usleep(i % 10 * 100) == 0 && kill(child, SIGSTOP) == 0);
        CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        for (int j = 0; j < i % 4; j++)
            CHECK(kill(child, SIGCONT) == 0 && kill(child, SIGSTOP) == 0);
        CHECK(kill(child, SIGCONT) == 0);
    }
    CHECK(kill(child, SIGUSR1) == 0 && status_of(child) == 0);
}

int main(void)
{
    CHECK(signal(SIGUSR1, end_game) != SIG_ERR);
    stop_often();
    is_continued = false;
    CHECK(signal(SIGCONT, note_continuing) != SIG_ERR);
    stop_often();
    return 0;
}
