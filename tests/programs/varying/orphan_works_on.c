/* An orphan goes on after the program has ended. */
#include "../program.h"

static void work_on(void)
{
    work(40);
}

int main(void)
{
    start_child(work_on);
    return 0;
}
