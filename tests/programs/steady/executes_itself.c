/* It is followed through execve, and through one that fails. */
#include "../program.h"

int main(int argc, char **argv)
{
    work(10);
    printf("%d\n", argc);
    fflush(stdout);
    CHECK(execl("/no/such/program", "none", NULL) == -1);
    if (argc < 3)
        execl("/proc/self/exe", "again", "one", argv[1], NULL);
    return argc != 3;
}
