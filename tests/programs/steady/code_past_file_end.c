/* An executable mapping may lie past the end of its file, as long as nothing runs there. */
#include "../program.h"

int main(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    off_t past_end = (lseek(fd, 0, SEEK_END) / (off_t)PAGE + 8) * (off_t)PAGE;
    CHECK(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, past_end) != MAP_FAILED);
    work(10);
    return 0;
}
