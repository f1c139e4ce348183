/* caller CALLS: makes that many small reads, each of which is journalled with its bytes. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char bytes[64];
    int fd = open("/dev/zero", O_RDONLY);
    for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        if (read(fd, bytes, sizeof bytes) != sizeof bytes)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
