#include "master/memory/files.h"

#include "master/host.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct mapped_file *files_find(const struct files *files, struct file_identity identity)
{
    struct mapped_file *file;
    /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it loses track of a struct's bytes */
    HASH_FIND(hh, files->table, &identity, sizeof identity, file);
    return file;
}

/* The other half of the descriptors is for snapshots, journals and lanes. */
static int open_if_room(const struct files *files, const char *path, int flags)
{
    bool has_room = HASH_COUNT(files->table) < (unsigned long)sysconf(_SC_OPEN_MAX) / 2;
    return path != NULL && has_room ? open(path, flags | O_CLOEXEC) : -1;
}

struct mapped_file *files_add(struct files *files, struct file_identity identity, const char *path)
{
    struct mapped_file *file = allocate(sizeof *file);
    struct stat status = {0};
    file->identity = identity;
    file->object = ++files->objects_named;
    file->fd = open_if_room(files, path, O_RDONLY);
    file->place_fd = -1;
    file->steady = file->fd >= 0 && fstat(file->fd, &status) == 0;
    file->modified = status.st_mtim;
    HASH_ADD(hh, files->table, identity, sizeof file->identity, file);
    return file;
}

/* Opening it would show to inotify and break a lease, so that waits until it is needed. */
void files_keep_place(const struct files *files, struct mapped_file *file, const char *path)
{
    if (file->fd < 0 && file->place_fd < 0)
        file->place_fd = open_if_room(files, path, O_PATH);
}

int files_open_for_seeking(struct mapped_file *file)
{
    if (file->place_fd >= 0 && !file->is_place_open) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", file->place_fd);
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        close(file->place_fd);
        file->place_fd = fd;
        file->is_place_open = true;
    }
    return file->fd >= 0 ? file->fd : file->place_fd;
}

void files_renew_library(struct files *files, struct mapped_file *file)
{
    char magic[SELFMAG];
    struct stat status;
    if (file->steady || file->locked || file->view_count > 0 || file->shared_name != NULL ||
        pread(file->fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0 ||
        fstat(file->fd, &status) != 0)
        return;
    file->object = ++files->objects_named;
    file->modified = status.st_mtim;
    file->steady = true;
    file->written = false;
}

bool files_has_changed_unseen(const struct mapped_file *file)
{
    struct stat status;
    return file->steady && fstat(file->fd, &status) == 0 &&
           memcmp(&status.st_mtim, &file->modified, sizeof file->modified) != 0;
}

void files_let_go(struct files *files, struct mapped_file *file)
{
    if (--file->holders > 0 || file->locked)
        return;
    if (file->fd >= 0)
        close(file->fd);
    if (file->place_fd >= 0)
        close(file->place_fd);
    HASH_DEL(files->table, file);
    free(file->shared_name);
    free(file);
}

void files_add_stored(struct files *files, uint64_t object, int fd, const char *path)
{
    struct stat status = {0};
    fstat(fd, &status);
    struct mapped_file *file =
        files_add(files, (struct file_identity){status.st_dev, status.st_ino}, NULL);
    file->object = object;
    file->fd = fd;
    file->stored_path = format_text("%s", path);
}

const struct mapped_file *files_find_object(const struct files *files, uint64_t object)
{
    const struct mapped_file *file = files->table;
    while (file != NULL && file->object != object)
        file = file->hh.next;
    return file;
}

/* The device is no help: on overlayfs, /proc names another one than stat does. */
const struct mapped_file *files_find_inode(const struct files *files, uint64_t inode)
{
    const struct mapped_file *found = NULL;
    int matches = 0;
    for (const struct mapped_file *file = files->table; file != NULL; file = file->hh.next) {
        if (file->identity.inode == inode && file->identity.device != SEGMENT_DEVICE) {
            found = file;
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}
