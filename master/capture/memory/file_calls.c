#include "master/capture/memory/file_calls.h"

#include "master/capture/syscalls/descriptor.h"
#include "master/os/proc.h"
#include "tools/base/log.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* Slices that still run may have the file mapped, and must not see it change. They may also have
 * yet to ask for its descriptor, so that stays open until they are gone. */
static enum plan_kind stop_being_steady(struct mapped_file *file, enum plan_kind otherwise)
{
    if (!file->steady)
        return otherwise;
    LOG(LOG_MEMORY, "the file with inode %ju is no longer steady", (uintmax_t)file->identity.inode);
    file->steady = false;
    return PLAN_DRAIN;
}

static struct mapped_file *expect_file(struct views *views, struct file_identity identity,
                                       const char *steady_path)
{
    struct mapped_file *file = files_find(views->files, identity);
    if (file == NULL)
        file = files_add(views->files, identity, steady_path);
    else if (steady_path != NULL)
        files_renew_library(views->files, file);
    views_expect(views, file);
    return file;
}

struct call_plan file_call_plan_map(struct views *views, const struct tracee *t, uint64_t fd,
                                    bool shared)
{
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, fd, path);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct call_plan){.kind = PLAN_CUT};
    return file_call_plan_view(views, path, &status, shared,
                               shared && proc_is_open_for_writing(path));
}

struct call_plan file_call_plan_view(struct views *views, const char *path,
                                     const struct stat *status, bool shared, bool may_write)
{
    struct mapped_file *file = expect_file(
        views, (struct file_identity){status->st_dev, status->st_ino}, may_write ? NULL : path);
    files_keep_place(views->files, file, path);
    file->written |= may_write;
    if (shared && file->shared_name == NULL)
        file->shared_name = g_file_read_link(path, NULL);
    if (shared && file->shared_name == NULL)
        file->shared_name = g_strdup(path);
    enum plan_kind plan = may_write      ? stop_being_steady(file, PLAN_CUT)
                          : file->steady ? PLAN_JOURNAL
                                         : PLAN_CUT;
    return (struct call_plan){.kind = plan, .file = file, .takes_turns = file->written};
}

struct call_plan file_call_plan_attach(struct views *views, int segment)
{
    struct mapped_file *file =
        expect_file(views, (struct file_identity){SEGMENT_DEVICE, (ino_t)segment}, NULL);
    file->written = file->stored_to = true;
    if (file->shared_name == NULL)
        file->shared_name = g_strdup_printf("System V segment %d", segment);
    return (struct call_plan){.kind = PLAN_CUT, .file = file, .takes_turns = true};
}

static void find_path(const struct tracee *t, struct file_use use, const struct call *call,
                      char path[CALL_PATH_BYTES])
{
    uint64_t argument = call->args[use.argument];
    if (use.named_by == BY_DESCRIPTOR)
        call_descriptor_path(t, argument, path);
    else
        call_file_path(t, use.named_by == BY_PATH ? AT_FDCWD : (int)call->args[use.argument - 1],
                       argument, path);
}

bool file_call_is_plain_write(const struct call *call)
{
    return call->number == SYS_write || call->number == SYS_writev ||
           call->number == SYS_pwrite64 || call->number == SYS_pwritev;
}

/* If `path` is a /proc/PID/mem, returns PID; else 0. Few other files pass the first tests. */
static pid_t find_owner_of_memory(const char *path, const struct stat *status)
{
    struct statfs system;
    if (status->st_size != 0 || major(status->st_dev) != 0 ||
        (status->st_mode & ALLPERMS) != (S_IRUSR | S_IWUSR) || statfs(path, &system) != 0 ||
        system.f_type != PROC_SUPER_MAGIC)
        return 0;
    g_autofree char *name = g_file_read_link(path, NULL);
    if (name == NULL || !g_str_has_suffix(name, "/mem"))
        return 0;
    *strrchr(name, '/') = '\0';
    return (pid_t)strtol(basename(name), NULL, 10);
}

bool file_call_may_change_memory(const struct files *files, const struct tracee *t, uint64_t fd)
{
    char path[CALL_PATH_BYTES];
    struct stat status;
    call_descriptor_path(t, fd, path);
    return stat(path, &status) != 0 ||
           (S_ISREG(status.st_mode) &&
            (find_owner_of_memory(path, &status) != 0 ||
             files_find(files, (struct file_identity){status.st_dev, status.st_ino}) != NULL));
}

struct call_plan file_call_plan_use(struct views *views, const struct tracee *t,
                                    struct file_use use, const struct call *call)
{
    const struct call_plan none = {.kind = PLAN_JOURNAL};
    if (use.kind == FILE_UNUSED)
        return none;
    char path[CALL_PATH_BYTES];
    find_path(t, use, call, path);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return none;
    pid_t overwritten = use.kind == FILE_WRITTEN ? find_owner_of_memory(path, &status) : 0;
    if (overwritten != 0)
        return (struct call_plan){.kind = PLAN_CUT, .overwritten = overwritten};
    struct file_identity identity = {status.st_dev, status.st_ino};
    struct mapped_file *file = files_find(views->files, identity);
    if (use.kind == FILE_LOCKED) {
        file = file != NULL ? file : files_add(views->files, identity, NULL);
        file->locked = true;
        return (struct call_plan){.kind = stop_being_steady(file, PLAN_JOURNAL), .file = file};
    }
    /* A program's last slices and snapshots keep its file busy until they have really died. */
    if (use.named_by != BY_DESCRIPTOR && (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        children_await_dying();
    if (file == NULL)
        return none;
    /* The kernel opens no file for writing that a snapshot or a slice is running. */
    bool may_be_busy = file->executed && file->holders > 0 && use.named_by != BY_DESCRIPTOR;
    if (use.kind == FILE_OPENED)
        return may_be_busy ? (struct call_plan){.kind = PLAN_DRAIN, .file = file} : none;
    file->written = file->has_own_write = true;
    enum plan_kind plan = may_be_busy ? PLAN_DRAIN
                          : views_map(views, file) && !file_call_is_plain_write(call)
                              ? PLAN_CUT
                              : PLAN_JOURNAL;
    return (struct call_plan){
        .kind = stop_being_steady(file, plan), .file = file, .takes_turns = true};
}

static uint64_t find_end_of_write(const struct tracee *t, const struct call *call)
{
    const int fd = (int)call->args[0];
    if (call->number == SYS_write || call->number == SYS_writev)
        return descriptor_info(t, fd, "pos:", 10, 0);
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, call->args[0], path);
    struct stat status;
    bool appends = (descriptor_flags(t, fd) & O_APPEND) && stat(path, &status) == 0;
    return appends ? (uint64_t)status.st_size : call->args[3] + (uint64_t)call->result;
}

struct range file_call_find_written(const struct tracee *t, const struct call *call)
{
    uint64_t end = call->result > 0 ? find_end_of_write(t, call) : 0;
    return (struct range){end - MIN(end, (uint64_t)call->result), end};
}

void file_call_record_write(struct journal_writer *journal, const struct views *views,
                            const struct tracee *t, const struct mapped_file *file,
                            struct range written)
{
    EACH_NODE (view, views->list) {
        uint64_t first = MAX(written.start, view->offset);
        uint64_t last = MIN(written.end, view->offset + range_bytes(view->range));
        if (view->file == file && first < last)
            record_memory(journal, RECORD_FORCE, t, view->range.start + first - view->offset,
                          last - first);
    }
}

bool file_call_may_write_steady(pid_t pid, const struct files *files)
{
    g_autoptr(DIR) listing = proc_list(pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;) {
        g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", pid, fd);
        struct stat status;
        if (!proc_is_open_for_writing(link) || stat(link, &status) != 0)
            continue;
        const struct mapped_file *file =
            files_find(files, (struct file_identity){status.st_dev, status.st_ino});
        if (file != NULL && file->steady)
            return true;
    }
    return false;
}
