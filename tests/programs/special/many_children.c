/* Has many children alive at once. The arguments are what they do, and how many there are. */
#include "../program.h"

static int gate[2], arrivals[2];
static const char *self;

/* Until the parent has heard of all. */
static void wait_at_gate(int arrival, int opening)
{
    char byte = 0;
    CHECK(write(arrival, &byte, 1) == 1 && read(opening, &byte, 1) == 0);
}

static void sleep_only(void)
{
    close(gate[1]);
    wait_at_gate(arrivals[1], gate[0]);
}

static void compute(void)
{
    sleep_only();
    work(1);
}

static void execute(void)
{
    CHECK(close(gate[1]) == 0 && dup2(gate[0], 0) == 0 && dup2(arrivals[1], 1) == 1);
    execl(self, self, NULL);
    CHECK(false);
}

/* Each link passes one byte on, and adds 1 to it. */
static void make_pipeline(long count)
{
    int first[2], next[2];
    CHECK(pipe(first) == 0);
    int input = first[0];
    uint8_t byte = 0;
    for (long i = 0; i < count; i++, input = next[0]) {
        CHECK(pipe(next) == 0);
        const pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0)
            _exit(read(input, &byte, 1) != 1 || write(next[1], &(uint8_t){byte + 1}, 1) != 1);
        CHECK(close(input) == 0 && close(next[1]) == 0);
    }
    CHECK(write(first[1], &byte, 1) == 1 && read(input, &byte, 1) == 1 && byte == (uint8_t)count);
}

static void gather(void (*routine)(void), long count)
{
    CHECK(pipe(gate) == 0 && pipe(arrivals) == 0);
    for (long i = 0; i < count; i++)
        start_child(routine);
    for (long i = 0; i < count; i++)
        CHECK(read(arrivals[0], &(char){0}, 1) == 1);
    close(gate[1]);
}

int main(int argc, char **argv)
{
    self = argv[0];
    if (argc == 1) {
        wait_at_gate(1, 0);
        return 0;
    }
    const long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "pipeline") == 0)
        make_pipeline(count);
    else
        gather(strcmp(argv[1], "execute") == 0   ? execute
               : strcmp(argv[1], "compute") == 0 ? compute
                                                 : sleep_only,
               count);
    for (long i = 0; i < count; i++) {
        int status;
        CHECK(wait(&status) > 0 && status == 0);
    }
    return 0;
}
