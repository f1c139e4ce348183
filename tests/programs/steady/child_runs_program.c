/* Its child runs another program, whose dynamic linker uses rdtsc and cpuid. */
#include "../program.h"

#include <sys/wait.h>

int main(void)
{
    work(20);
    pid_t child = fork();
    if (child == 0)
        execlp("echo", "echo", "child", NULL);
    int status;
    CHECK(wait(&status) == child && status == 0 && wait(NULL) == -1);
    puts("parent");
    return 0;
}
