/* Calls that write more than their result says, or far less than their arguments allow. */
#include "../program.h"

#include <linux/filter.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

static unsigned sum_of(const uint8_t *bytes, size_t size)
{
    unsigned sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += bytes[i];
    return sum;
}

/* At the end of a file, the device writes a whole block. Not every file system has O_DIRECT. */
static void read_directly(void)
{
    uint8_t *block = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    int file = make_file("odd", 0);
    CHECK(write(file, memset(block, 0x55, 2 * PAGE), 100) == 100 && fsync(file) == 0);
    if (fcntl(file, F_SETFL, O_DIRECT) != 0)
        return;
    CHECK(pread(file, block, 2 * PAGE, 0) == 100);
    printf("%u\n", sum_of(block, 2 * PAGE));
    struct iovec part = {memset(block, 0x55, 2 * PAGE), 2 * PAGE};
    CHECK(readv(open("odd", O_RDONLY | O_DIRECT), &part, 1) == 100);
    printf("%u\n", sum_of(block, 2 * PAGE));
}

/* Its length is given in instructions. */
static void read_filter_back(void)
{
    struct sock_filter accept_all = BPF_STMT(BPF_RET | BPF_K, 12345), found = {0};
    struct sock_fprog program = {1, &accept_all};
    socklen_t count = 1;
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0);
    CHECK(getsockopt(fd, SOL_SOCKET, SO_GET_FILTER, &found, &count) == 0 && found.k == 12345);
}

static void write_next_to_guard(void)
{
    uint8_t *guard = (uint8_t *)map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1) + PAGE;
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    CHECK(stat("absent", (struct stat *)guard) == -1 && errno == ENOENT);
    CHECK(select(FD_SETSIZE, (fd_set *)(guard - 64), NULL, NULL, &(struct timeval){0}) == 0);

    int ends[2];
    CHECK(mprotect(guard, PAGE, PROT_WRITE) == 0 && pipe(ends) == 0);
    CHECK(write(ends[1], "ab", 2) == 2 && read(ends[0], guard - 1, 2) == 2 && *guard == 'b');
}

int main(void)
{
    read_directly();
    read_filter_back();
    write_next_to_guard();
    return 0;
}
