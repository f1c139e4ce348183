/* The files that gdb reads through the connection: the program's, as they were when it ran. Whoever
 * has connected gets nothing but those, other ELF files, and the list of mappings. */

#include "master/debug/session.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_OPEN_FILES = 4096,
};

/* struct stat as gdb's protocol has it, with the high byte first. */
struct __attribute__((packed)) gdb_stat {
    uint32_t device, inode, mode, links, owner, group, special;
    uint64_t size, block_size, blocks;
    uint32_t accessed, modified, changed;
};

static int open_elf(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -ENOENT;
    int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    char magic[SELFMAG];
    if (fd >= 0 && file_read_at(fd, magic, SELFMAG, 0) == 0 && memcmp(magic, ELFMAG, SELFMAG) == 0)
        return fd;
    close(fd);
    return -EACCES;
}

static int open_for_gdb(struct debugger *d, const char *path, uint64_t flags)
{
    if (flags != 0 || g_hash_table_size(d->files) >= MOST_OPEN_FILES)
        return flags != 0 ? -EROFS : -EMFILE;
    if (g_str_has_prefix(path, "/proc/")) {
        g_autoptr(GBytes) list =
            g_str_has_suffix(path, "/maps") ? d->target->list_mappings(d) : NULL;
        return list != NULL
                   ? channel_make_file(g_bytes_get_data(list, NULL), g_bytes_get_size(list))
                   : -ENOENT;
    }
    struct interval_source *source = d->pipeline->source;
    int fd = source->open_file != NULL ? source->open_file(source, path) : -1;
    return fd >= 0 ? fd : open_elf(path);
}

static void reply_with_bytes(GString *reply, const void *bytes, size_t size)
{
    g_string_printf(reply, "F%zx;", size);
    g_string_append_len(reply, bytes, (ssize_t)size);
}

static int use_file(struct debugger *d, const struct request *request, GString *reply)
{
    int fd = (int)MIN(request->numbers[0], INT_MAX);
    if (!g_hash_table_contains(d->files, GINT_TO_POINTER(fd)))
        return -EBADF;
    if (request->kind == REQUEST_CLOSE_FILE) {
        g_hash_table_remove(d->files, GINT_TO_POINTER(fd));
        return close(fd);
    }
    char bytes[PACKET_MAX_BYTES / 2 - 16]; /* each may need an escape */
    struct stat status;
    ssize_t size =
        request->kind == REQUEST_READ_FILE
            ? pread(fd, bytes, MIN(sizeof bytes, request->numbers[1]), (off_t)request->numbers[2])
            : fstat(fd, &status);
    if (size < 0)
        return -EINVAL;
    if (request->kind == REQUEST_READ_FILE)
        reply_with_bytes(reply, bytes, (size_t)size);
    else
        reply_with_bytes(reply,
                         &(struct gdb_stat){.mode = htobe32(S_IFREG | S_IRUSR),
                                            .size = htobe64((uint64_t)status.st_size),
                                            .modified = htobe32((uint32_t)status.st_mtime)},
                         sizeof(struct gdb_stat));
    return 0;
}

/* The errors that are given here have the same numbers for gdb. */
void host_io_serve(struct debugger *d, const struct request *request, GString *reply)
{
    int result = 0;
    if (request->kind == REQUEST_OPEN_FILE &&
        (result = open_for_gdb(d, request->text, request->numbers[0])) >= 0)
        g_hash_table_add(d->files, GINT_TO_POINTER(result));
    else if (request->kind != REQUEST_OPEN_FILE && request->kind != REQUEST_CHOOSE_FILES)
        result = use_file(d, request, reply);
    if (reply->len == 0)
        g_string_printf(reply, result < 0 ? "F-1,%x" : "F%x", (unsigned)abs(result));
}
