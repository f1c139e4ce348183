/* One thread serves a FUSE file system with one file, and the other asks for that file's size. With
 * an argument, it also reads and writes the file. */
#include "../program.h"

#include <linux/fuse.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum {
    FILE_NODE = 2,
};

static const char contents[] = "served";
static int device;

static struct fuse_attr describe(uint64_t node)
{
    return (struct fuse_attr){.ino = node,
                              .size = sizeof contents,
                              .nlink = 1,
                              .mode = node == FILE_NODE ? S_IFREG | 0600 : S_IFDIR | 0700};
}

static void reply(const struct fuse_in_header *request, int error, const void *body, size_t size)
{
    struct fuse_out_header header = {(uint32_t)(sizeof header + size), -error, request->unique};
    (void)!writev(device, (struct iovec[]){{&header, sizeof header}, {(void *)body, size}}, 2);
}

#define REPLY(type, ...) reply(request, 0, &(struct type){__VA_ARGS__}, sizeof(struct type))

static void *serve(void *unused)
{
    static uint64_t buffer[1 << 15];
    const struct fuse_in_header *request = (void *)buffer;
    while (read(device, buffer, sizeof buffer) > 0) {
        if (request->opcode == FUSE_INIT)
            REPLY(fuse_init_out, .major = FUSE_KERNEL_VERSION, .minor = 26, .max_write = PAGE);
        else if (request->opcode == FUSE_LOOKUP)
            REPLY(fuse_entry_out, .nodeid = FILE_NODE, .attr = describe(FILE_NODE));
        else if (request->opcode == FUSE_GETATTR)
            REPLY(fuse_attr_out, .attr = describe(request->nodeid));
        else if (request->opcode == FUSE_OPEN)
            REPLY(fuse_open_out, .open_flags = FOPEN_DIRECT_IO);
        else if (request->opcode == FUSE_READ)
            reply(request, 0, contents, sizeof contents);
        else if (request->opcode == FUSE_WRITE)
            REPLY(fuse_write_out, .size = 1);
        else if (request->opcode == FUSE_FLUSH || request->opcode == FUSE_RELEASE)
            reply(request, 0, NULL, 0);
        else if (request->opcode != FUSE_FORGET && request->opcode != FUSE_INTERRUPT)
            reply(request, ENOSYS, NULL, 0);
    }
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    char options[128], text[sizeof contents];
    device = open("/dev/fuse", O_RDWR);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=%u,group_id=%u", device,
             getuid(), getgid());
    mkdir("served", 0700);
    if (device < 0 || mount("test", "served", "fuse", MS_NOSUID | MS_NODEV, options) != 0)
        return 77;
    pthread_t server = start_thread(serve, NULL);
    struct stat status;
    CHECK(stat("served/file", &status) == 0 && status.st_size == sizeof contents);
    if (argc > 1) {
        int file = open("served/file", O_RDWR);
        CHECK(read(file, text, sizeof text) == sizeof text && strcmp(text, contents) == 0);
        CHECK(write(file, "", 1) == 1 && close(file) == 0);
    }
    CHECK(umount2("served", MNT_DETACH) == 0 && pthread_join(server, NULL) == 0);
    return 0;
}
