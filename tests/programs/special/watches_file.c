/* Waits until the file that it has mapped changes, which its child sees to. */
#include "../program.h"

static int fd;

static void change_file(void)
{
    usleep(100000);
    CHECK(pwrite(fd, "x", 1, 0) == 1);
}

int main(void)
{
    fd = make_file("mailbox", PAGE);
    const volatile char *view = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    pid_t child = start_child(change_file);
    while (view[0] == 0)
        usleep(1000);
    CHECK(status_of(child) == 0 && unlink("mailbox") == 0);
    return 0;
}
