/* A program that has just run can be written at once, although its slices have not. */
#include "../program.h"

#include <sys/sendfile.h>

static void copy_program(const char *from)
{
    int source = open(from, O_RDONLY), copy = open("copy", O_WRONLY | O_CREAT, 0700);
    CHECK(copy >= 0 && ftruncate(copy, 0) == 0);
    while (sendfile(copy, source, NULL, 1 << 20) > 0)
        continue;
    CHECK(close(source) == 0 && close(copy) == 0);
}

static void run_copy(void)
{
    execl("./copy", "copy", "work", NULL);
    _exit(2);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        work(30);
        return 5;
    }
    copy_program(argv[0]);
    CHECK(status_of(start_child(run_copy)) == W_EXITCODE(5, 0));
    copy_program("/bin/false");
    CHECK(status_of(start_child(run_copy)) == W_EXITCODE(1, 0) && unlink("copy") == 0);
    return 0;
}
