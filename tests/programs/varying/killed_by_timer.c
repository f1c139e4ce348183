/* A signal with no handler kills it at an arbitrary instruction. */
#include "../program.h"

#include <sys/time.h>

int main(void)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 30000}}, NULL);
    for (;;)
        work(1000);
}
